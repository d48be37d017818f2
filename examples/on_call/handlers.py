"""A made-up incident: a release shrinks the cache of `catalog`, and `storefront` times out waiting for it."""

LOGS = [
    ("L1", "storefront", "09:02", "GET /home 200 in 41 ms"),
    ("L2", "storefront", "09:21", "error: catalog did not answer within 2000 ms"),
    ("L3", "catalog", "09:19", "error: cache is full at 64 MB, evicting 9000 keys a second"),
    ("L4", "mailer", "09:20", "audit finished: no lost messages found"),
]
RELEASES = [("rel-40", "mailer", "08:45", "new footer"), ("rel-41", "catalog", "09:15", "cache from 640 MB to 64 MB")]


def today(time: str) -> str:
    return f"2027-03-08T{time}:00Z"


def search_logs(service: str, containing: str) -> dict[str, object]:
    lines = [{"id": id, "service": owner, "at": today(time), "text": text} for id, owner, time, text in LOGS]
    return {"lines": [line for line in lines if line["service"] == service and containing in line["text"]][:20]}


def error_rate(service: str) -> dict[str, list[float]]:
    return {"shares": [0.001, 0.002, 0.001, 0.184, 0.227] if service == "storefront" else [0.001] * 5}


def list_releases() -> dict[str, object]:
    return {"releases": [{"id": id, "service": s, "at": today(time), "change": c} for id, s, time, c in RELEASES]}


def roll_back(release: str) -> None:
    """A real handler would call the deployment system here."""
