"""The shell, through a terminal."""
import os

import pexpect
import pytest
from harness import KTINSPECT, LIMIT

PROMPT = "ktinspect> "


@pytest.fixture
def spawn(tmp_path, core):
    sessions = []

    def start(*words, **settings):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "xterm", "INPUTRC": "/dev/null",
                       "PAGER": "cat", "NO_COLOR": "1", **settings}
        sessions.append(pexpect.spawn(str(KTINSPECT), [str(core), *words], env=environment, timeout=LIMIT, encoding="utf-8"))
        if not words:
            sessions[-1].expect_exact("demo_null_deref")
            sessions[-1].expect_exact(PROMPT)
        return sessions[-1]

    yield start
    for session in sessions:
        session.close(force=True)


def answer(shell, keys):
    shell.send(keys + "\r")
    shell.expect_exact(PROMPT)
    return shell.before


def test_tab_completes_commands_symbols_members_and_types(spawn):
    shell = spawn()
    assert "teller-7" in answer(shell, "thr\ts")
    assert '"gamma"' in answer(shell, "pri\tdemo_ba\t.acc\t[2].ow\t")
    assert '"idle/0"' in answer(shell, "p (char *)all_thr\t->na\t")
    assert "(unsigned int) 0" in answer(shell, "p 2; p ((struct thread *)all_threads)->pi\t")
    assert "switches" in answer(shell, "type struct cpu_st\t")


def test_tab_completes_walkers_stages_and_the_members_in_scope(spawn):
    shell = spawn()
    assert "teller-7" in answer(shell, "wal\tthr\t| wh\t!is_id\t | pri\tnam\t")
    assert "gamma" in answer(shell, "walk arr\tdemo_bank.acc\t | print this->ow\t")


def test_tab_completes_keys_and_options_and_the_frame_lasts(spawn):
    shell = spawn()
    assert "teller-7" in answer(shell, "threads | wh\t!on_c\t")
    assert "self = " in answer(shell, "frame --loc\tthread_main")
    answer(shell, "$t = self")
    assert '"scenario"' in answer(shell, "p $t->na\t")


def test_a_shell_command_gets_no_colour_and_ctrl_c_ends_it(spawn):
    shell = spawn(NO_COLOR="", PAGER="sed s/^/paged:/")
    piped = answer(shell, "bt | sed s/^/piped:/")
    assert "piped:thread 13" in piped and "\033[33m" not in piped and "paged:" not in piped
    shell.send("bt | (echo be''gun && exec sleep 600)\r")
    shell.expect_exact("begun")
    shell.sendintr()
    shell.expect_exact(PROMPT)
    assert "(int) 3" in answer(shell, "p 1 + 2 ! cat")


def test_history_outlives_the_shell(spawn):
    shell = spawn()
    answer(shell, "p 6 * 7")
    assert "(int) 42" in answer(shell, "\x10")
    shell.sendeof()
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0
    assert "(int) 42" in answer(spawn(), "\x10")


def test_an_error_or_ctrl_c_ends_a_command_and_not_the_shell(spawn):
    shell = spawn()
    assert "no symbol nobody" in answer(shell, "p nobody")
    shell.send("half a line")
    shell.expect_exact("half a line")
    shell.sendintr()
    shell.expect_exact(PROMPT)
    # Far more than a terminal buffers, so it is still running when the signal comes.
    shell.send("memory --words (long)&text_start 0x30000; p 777\r")
    shell.expect(r"ffffffff80\w+008")
    shell.sendintr()
    shell.expect_exact(PROMPT)
    assert "interrupted" in shell.before and "(int) 777" not in shell.before
    assert "(int) 3" in answer(shell, "p 1 + 2")
    shell.sendline("quit")
    shell.expect(pexpect.EOF)


def test_a_terminal_gets_colour_unless_it_is_refused(spawn):
    assert "\033[" in spawn("bt", NO_COLOR="").read()
    assert "\033[" not in spawn("bt").read()
    assert "\033[" not in spawn("bt", NO_COLOR="", TERM="dumb").read()


def test_a_terminal_gets_the_pager_unless_it_is_refused(spawn):
    pager = "sed s/^/paged:/"
    assert "paged:thread 13" in spawn("bt", PAGER=pager).read()
    assert "paged:" not in spawn("--no-pager", "bt", PAGER=pager).read()


def test_leaving_the_pager_early_returns_to_the_shell(spawn):
    shell = spawn(PAGER="less")
    shell.send("memory --words (long)&text_start 0x30000\r")
    shell.expect(r"ffffffff80\w+008")
    shell.expect(r"\n:")
    shell.send("q")
    shell.expect_exact(PROMPT)
    assert "ktinspect:" not in shell.before
    assert "(int) 3" in answer(shell, "p 1 + 2")
