"""Sign-offs, one file each, which are only ever added; and the facts that depend on today's date."""

from datetime import UTC, date, datetime
from pathlib import Path

from pydantic import ValidationError

from bias_assets.errors import InputError
from bias_assets.monitoring.sign_off import SignOff
from bias_assets.store.atomic import write_atomically
from bias_assets.store.layout import Store


def today() -> date:
    return datetime.now(UTC).date()


def sign_off_files(store: Store, audit: str = "*") -> list[Path]:
    return sorted(store.sign_offs.glob(f"{audit}/*.json"))


def read_sign_off(file: Path) -> SignOff:
    try:
        return SignOff.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise InputError(f"The sign-off {file} is damaged. Restore it from a backup.") from error


def save_sign_off(store: Store, sign_off: SignOff) -> None:
    number = max((int(file.stem) for file in sign_off_files(store, sign_off.audit)), default=0) + 1
    write_atomically(
        store.sign_offs / sign_off.audit / f"{number:08}.json", sign_off.model_dump_json(indent=1).encode()
    )


def observe_baseline(root: Path, *, audit: str) -> dict[str, str | None]:
    if not (files := sign_off_files(Store(root), audit)):
        return {"sign_off": None, "waivers": None}
    latest = read_sign_off(files[-1])
    waivers = None if latest.waived_until is None else "expired" if today() > latest.waived_until else "active"
    return {"sign_off": latest.model_dump_json(), "waivers": waivers}


def observe_today(_root: Path) -> dict[str, str | None]:
    return {"day": today().isoformat()}
