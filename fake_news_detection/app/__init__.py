"""The review app. Only `page` and `uploads` need Gradio."""
