from django.urls import path

from webapp.views import blind_tests, comparisons

urlpatterns = [
    path("runs/compare/", comparisons.compare_runs, name="compare_runs"),
    path("evaluations/compare/", comparisons.compare_evaluations, name="compare_evaluations"),
    path("evaluations/compare/new/", comparisons.new_comparison, name="new_comparison"),
    path("evaluations/compare/blind/", blind_tests.new_blind_test, name="new_blind_test"),
    path("queues/<int:pk>/win-rate/", blind_tests.win_rate, name="win_rate"),
]
