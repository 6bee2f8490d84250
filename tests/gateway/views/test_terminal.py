import pytest

from devfarm.gateway.views.terminal import OUT, console, plain, say, styled


@pytest.fixture(autouse=True)
def _no_forced_colour(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    console.cache_clear()
    yield
    console.cache_clear()


@pytest.mark.parametrize(
    "text",
    ["", "\nfirst\n\n", "end  ", "漢\tx", "[red]x[/] :smile:", "\x1b[2J\r\u202e", "word " * 99],
)
def test_a_pipe_is_sent_what_rich_would_send_it(capfd, text):
    line = plain("label ", "dim") + plain(text, "red")
    console(OUT).print(styled(line))
    expected = capfd.readouterr().out

    say(line)

    assert capfd.readouterr().out == expected
    assert "\x1b" not in expected


def test_colour_can_be_forced_into_a_pipe(capfd, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")

    say("failed", "red")

    assert capfd.readouterr().out == "\x1b[31mfailed\x1b[0m\n"
