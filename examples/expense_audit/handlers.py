"""One made-up expense report. Results may be dataclasses, and may hold dates and decimals."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal


@dataclass
class Claim:
    id: str
    merchant: str
    amount: Decimal
    spent_on: date


@dataclass
class Charge:
    merchant: str
    amount: Decimal
    posted_at: datetime


CLAIMS = [
    Claim("C-1", "Harbour Hotel", Decimal("1180.10"), date(2026, 11, 2)),
    Claim("C-2", "City Cabs", Decimal("54.20"), date(2026, 11, 2)),
    Claim("C-3", "Noodle Bar", Decimal("86.00"), date(2026, 11, 3)),
    Claim("C-4", "Rail Link", Decimal("112.75"), date(2026, 11, 4)),
    Claim("C-5", "Print Shop", Decimal("19.99"), date(2026, 11, 4)),
]
RECEIPTS = {"C-1": "1180.10", "C-2": "54.20", "C-3": "68.00", "C-4": "112.75"}
CHARGES = [
    Charge("Harbour Hotel", Decimal("1180.10"), datetime(2026, 11, 5, 23, 10, tzinfo=UTC)),
    Charge("City Cabs", Decimal("54.20"), datetime(2026, 11, 2, 8, 45, tzinfo=UTC)),
    Charge("Noodle Bar", Decimal("68.00"), datetime(2026, 11, 3, 19, 30, tzinfo=UTC)),
    Charge("Rail Link", Decimal("112.75"), datetime(2026, 11, 9, 6, 5, tzinfo=UTC)),
]


def list_claims(report: str) -> dict[str, list[Claim]]:
    return {"claims": CLAIMS}


def get_receipt(claim: str) -> dict[str, object]:
    return {"receipt": {"total": Decimal(RECEIPTS[claim])} if claim in RECEIPTS else None}


def list_charges(report: str) -> dict[str, list[Charge]]:
    return {"charges": CHARGES}
