# It keeps the old dotted names of both packages working.
import ingest  # noqa: F401
