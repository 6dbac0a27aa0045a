from django.urls import path

from webapp.views import additions, rating, review

urlpatterns = [
    path("review/", review.home, name="review"),
    path("review/recent/", review.recent, name="review_recent"),
    path("review/queues/<int:pk>/", review.next_task, name="review_next"),
    path("review/items/<uuid:key>/", review.task, name="review_task"),
    path("review/items/<uuid:key>/draft/", review.draft, name="review_draft"),
    path("review/suggestions/<int:pk>/", additions.suggestions, name="review_suggestions"),
    path("review/suggestions/<int:pk>/<int:addition_id>/", additions.decide_suggestion, name="decide_suggestion"),
    path("rollouts/<int:rollout_id>/rate/", rating.rate_rollout, name="rate_rollout"),
]
