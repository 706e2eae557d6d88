"""Where the files of UCI's Thyroid Disease archive come from: a named folder, the cache, or a download."""

import os
import sys
import zipfile
from pathlib import Path, PurePosixPath

from thyrokit.errors import InputError

URL = "https://archive.ics.uci.edu/static/public/102/thyroid+disease.zip"
SHA256 = "a0982569a7442c03a20815db58f271245e7a111b10ac46f6c6b5fa6feee4c1f4"
TIMEOUT_SECONDS = 15
_BY_HAND = "unpack it into FOLDER/uci and set the environment variable THYROKIT_DATA to FOLDER"


def uci_file(name: str) -> bytes:
    """One file of the archive, from the folder that THYROKIT_DATA names or else from the cached download."""
    if folder := os.environ.get("THYROKIT_DATA"):
        path = Path(folder).expanduser() / "uci" / name
        try:
            return path.read_bytes()
        except OSError as error:
            raise InputError(
                f"THYROKIT_DATA is set, but {path} cannot be read: {error.strerror}. "
                "Put the file there, or unset THYROKIT_DATA to download it."
            ) from error
    with zipfile.ZipFile(_cached_archive()) as archive:
        for member in archive.namelist():
            if PurePosixPath(member).name == name:
                return archive.read(member)
    raise InputError(f"The archive from {URL} holds no file named {name}.")


def _cached_archive() -> str:
    import pooch
    from requests import RequestException

    cache = pooch.os_cache("thyrokit")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
    try:
        return str(
            pooch.retrieve(URL, f"sha256:{SHA256}", "thyroid-disease.zip", cache, downloader=downloader)
        )
    except RequestException as error:
        cause = "no connection" if error.response is None else f"status {error.response.status_code}"
        raise InputError(
            f"Cannot download {URL} ({cause}). To work offline, fetch it on another machine, {_BY_HAND}."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot keep the download in {cache}. Make that folder writable; or fetch {URL}, {_BY_HAND}."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download from {URL} does not have the expected checksum, and was discarded. Try again; "
            f"or, if you trust a copy of it, {_BY_HAND}."
        ) from error
