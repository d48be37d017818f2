"""Start a run on one host and approve it on another. Set PTCC_JOURNAL to the same postgresql:// URL on both.

python shared_journal.py start
python shared_journal.py approve
"""

import os
import sys
from contextlib import closing
from pathlib import Path

import ptc_contracts as ptc

EXAMPLE = Path(__file__).parent.parent / "build_status"
HANDLERS = EXAMPLE / "handlers.py"

with closing(ptc.open_journal(os.environ["PTCC_JOURNAL"])) as journal:
    if sys.argv[1:] == ["start"]:
        contract = ptc.load(EXAMPLE / "stage.yaml")
        result = ptc.run(contract, {"repos": ["acme/web"]}, handlers=HANDLERS, journal=journal)
        print(result.run_id, result.status)
    elif sys.argv[1:] == ["approve"]:
        for run in journal.runs(state="awaiting_approval"):
            paused = ptc.resume(run.run_id, handlers=HANDLERS, journal=journal)
            approved = [each for each in paused.approvals if each.tool == "rerun_build"]
            result = ptc.resume(paused, approved=approved, by="ada", handlers=HANDLERS)
            print(result.run_id, result.status, result.output)
    else:
        sys.exit(__doc__)
