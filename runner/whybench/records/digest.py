"""The hash by which contents are identified."""

import hashlib
import json


def digest(content: object) -> str:
    """Give SHA-256 of a text or of anything that JSON can hold, whatever the order of its keys."""
    text = content if isinstance(content, str) else json.dumps(content, sort_keys=True)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
