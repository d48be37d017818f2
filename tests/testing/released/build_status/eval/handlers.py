"""A made-up CI service for the cases beside this file. There is no `rerun_build`: an evaluation runs no write."""

import zlib


async def get_build_status(repo: str) -> dict[str, object]:
    draw = zlib.crc32(repo.encode()) % 20
    failed_tests = {0: ["test_login_timeout"], 1: ["test_rounding", "test_vat"], 2: ["test_upload_timeout"]}.get(
        draw, []
    )
    return {"repo": repo, "status": "failed" if failed_tests else "passed", "failed_tests": failed_tests}
