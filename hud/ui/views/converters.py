"""Path converters for the features' URLs."""

from django.urls.converters import IntConverter


class SignedId(IntConverter):
    """The id of a run or a job, which is negative for one that is not from GitHub Actions."""

    regex = "-?[0-9]+"
