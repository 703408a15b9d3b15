from contextlib import suppress

from arta_core import Stopped
from arta_core._words.notices import notice_text
from tests.support import ANA, ANA_IN_OPS, units
from tests.words.scenes import group


async def notice(arta, limit=2000):
    report = (await arta.elsewhere(ANA))._report()
    return notice_text(report.rows, report.reader, report.now, limit)


async def test_each_piece_of_news_has_a_line_and_what_needs_the_person_is_first(arta, clock):
    with arta.job("Backup", origin=ANA_IN_OPS) as job:
        job.set_outcome("done", "412 files")
    clock.now += 1
    with arta.job("Digest", origin=ANA_IN_OPS) as job:
        job.set_outcome("cancelled")
    clock.now += 1
    with suppress(Stopped), arta.job("Import", origin=ANA_IN_OPS, stoppable=True) as job:
        await arta.stop(job.id)
        job.progress(1)
    with suppress(OSError), arta.turn(group(2, "Family"), "/ask"), arta.step("searching"):
        raise OSError
    with arta.turn(group(3, "Crew"), "/deploy"):
        arta.set_waiting("your approval")
    with arta.job("Export", origin=ANA_IN_OPS):
        clock.now += 600
        assert (await notice(arta)).splitlines() == [
            "Waiting for you: /deploy (Telegram Crew), your approval",
            "Stalled: Export (Telegram Ops), no sign of life for 10 min",
            "Failed: /ask (Telegram Family), OSError, last step: searching",
            "Stopped: Import (Telegram Ops)",
            "Cancelled: Digest (Telegram Ops)",
            "Done: Backup (Telegram Ops), 412 files",
        ]


async def test_work_whose_process_died_is_lost_contact_and_no_end(arta):
    with arta.job("Export", origin=ANA_IN_OPS):
        report = (await arta.elsewhere(ANA))._report()
    text = notice_text([report.rows[0].interrupted()], report.reader, report.now, 2000)
    assert text == "Lost contact: Export (Telegram Ops). I will tell you if I hear how it ends."


async def test_a_long_notice_counts_what_it_leaves_out(arta):
    for _ in range(20):
        with arta.job("😀" * 200, origin=ANA_IN_OPS):
            pass
    *shown, last = (text := await notice(arta, 1000)).splitlines()
    assert units(text) <= 1000
    assert (len(shown), last) == (4, "and 16 more")
