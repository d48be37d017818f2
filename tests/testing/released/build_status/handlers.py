"""Made-up builds, in place of a CI service."""

FAILURES = {"acme/web": ["test_login_timeout"], "acme/billing": ["test_rounding", "test_vat"]}


def get_build_status(repo: str) -> dict[str, object]:
    failed_tests = FAILURES.get(repo, [])
    return {"repo": repo, "status": "failed" if failed_tests else "passed", "failed_tests": failed_tests}


def rerun_build(repo: str, idempotency_key: str) -> dict[str, str]:
    return {"build_id": f"{repo}#{idempotency_key[:6]}"}
