"""What joins the features into one site: settings, URLs, the API, the Celery tasks and the `hud` command."""
