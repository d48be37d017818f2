import os
import signal
import threading
import time

import pytest

import ptc_contracts as ptc

from support import DONE, HANDLERS, IDS, charge, pay, serving, shop


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_stops_a_run_even_if_it_does_not_wake_the_main_thread():
    """On Windows the signal only sets a flag. So does one that another thread takes."""
    ran, journal = [], ptc.MemoryJournal()

    def write(id, cents):
        ran.append(id)
        if id == "a":
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
            time.sleep(1)
        return {"receipt": id}

    with serving([charge("a"), charge("b")], DONE) as api:
        host = {"handlers": HANDLERS | {"charge": write}, "client": api.client(), "journal": journal}
        with pytest.raises(KeyboardInterrupt):
            ptc.run(shop(pay()), IDS, run_id="one", **host)
        assert ran == ["a"]
        assert (ptc.resume("one", **host).status, ran) == ("completed", ["a", "b"])
