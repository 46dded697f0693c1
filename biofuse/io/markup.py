"""What the XML formats share: HL7 aECG and GE MUSE."""

from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from biofuse.errors import ReadError
from biofuse.io import limits


def root_of(path: Path) -> Any:
    """The document's root. Nothing that it refers to is fetched, and no entity is expanded."""
    limits.check_size(path, path.stat().st_size, limits.MAX_XML_BYTES)
    content = path.read_bytes()
    limits.check_parts(path, (content.count(b"<") + content.count(b"=")) // 5)
    try:
        return ElementTree.fromstring(content)
    except DefusedXmlException:
        raise ReadError(f"{path} declares XML entities, which no ECG needs. Export it again.") from None
    except ElementTree.ParseError as error:
        raise ReadError(f"{path} is truncated or damaged XML: {error}.") from None
