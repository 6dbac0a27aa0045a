from django.urls import path

from webapp.views import playground, saved_prompts

urlpatterns = [
    path("playground/", playground.playground, name="playground"),
    path("playground/examples/", playground.find_examples, name="playground_examples"),
    path("playground/chats/", playground.past_chats, name="chats"),
    path("playground/chats/<int:pk>/", playground.playground, name="chat"),
    path("playground/chats/<int:pk>/delete/", playground.delete_chat, name="delete_chat"),
    path("playground/chats/<int:pk>/turns/<int:number>/save/", saved_prompts.save_prompt, name="save_prompt"),
    path("playground/saving/<uuid:errand_id>/", saved_prompts.saving, name="saving_prompt"),
]
