"""Sixty made-up accounts, of which every fifth has been closed."""

PAGE = 25
ACCOUNTS = [
    {
        "id": f"acct-{n}",
        "plan": "team" if n % 3 else "solo",
        "country": ("DE", "FR", "NL", "ES")[n % 4],
        "monthly": 49.9 if n % 3 else 12.5,
        "closed_on": None if n % 5 else f"2027-{1 + n // 15:02}-20",
        "reason": None if n % 5 else "price" if n % 4 else "missing feature",
    }
    for n in range(1, 61)
]
NOTES = ["2027-01-12: the mobile app was launched.", "2027-03-01: prices rose on every plan."]


def list_accounts(cursor: str | None = None) -> dict[str, object]:
    start = int(cursor or 0)
    end = start + PAGE
    return {"accounts": ACCOUNTS[start:end], "next": str(end) if end < len(ACCOUNTS) else None}


def search_notes(words: str) -> dict[str, list[str]]:
    return {"notes": [note for note in NOTES if any(word in note for word in words.lower().split())]}
