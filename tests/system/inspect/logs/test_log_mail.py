"""A log in a saved mail, an mbox or one of pstore's compressed parts gives what the plain one does."""
import gzip
import io
import zipfile
import zlib
from email.message import EmailMessage

import pytest
from harness import ROOT, ktinspect, must, parse, rows
from logs import log, stamped
from test_logs import answers

TEXT = stamped(log("linux-x86_64"))


def mail(body="See the attachment.\n", *attachments, html=None, **how):
    message = EmailMessage()
    message["From"], message["Subject"] = "tester@example.org", "Kernel panic - not syncing: only a subject"
    message.set_content(body, **how)
    if html:
        message.add_alternative(html, subtype="html")
    for each in attachments:
        if isinstance(each, bytes):
            message.add_attachment(each, "application", "octet-stream", filename="attached")
        else:
            message.add_attachment(each)
    return message


def flowed(text, quote="", delete=False):
    def flow(line):
        pieces = [line[at:at + 30] + " " for at in range(0, len(line), 30)] if delete else [
            word + " " for word in line.split(" ")]
        return "\n".join(f"{quote} {piece}" for piece in pieces)[:-1]

    return mail("".join(flow(line) + "\n" for line in text.splitlines()), cte="8bit",
                params={"format": "flowed", "delsp": "yes" if delete else "no"})


def mbox(*messages):
    return b"".join(b"From tester Fri Jan  2 03:04:05 2026\n" + bytes(each) + b"\n" for each in messages)


MAILS = {
    "quoted-printable": lambda text: bytes(mail(text, cte="quoted-printable")),
    "with crlf": lambda text: bytes(mail(text, cte="quoted-printable")).replace(b"\n", b"\r\n"),
    "base64": lambda text: bytes(mail(text, cte="base64")),
    "a charset": lambda text: bytes(mail(text, cte="base64", charset="cp500")),
    "html beside it": lambda text: bytes(mail(text, html=f"<pre>{text}</pre>")),
    "flowed": lambda text: bytes(flowed(text)),
    "flowed and quoted": lambda text: bytes(flowed(text, quote=">>")),
    "flowed within words": lambda text: bytes(flowed(text, delete=True)),
    "attached beside a picture": lambda text: bytes(mail("Hello\n", b"\x89PNG" + bytes(range(256)) * 9, text.encode())),
    "attached in gzip": lambda text: bytes(mail("Hello\n", gzip.compress(text.encode()))),
    "attached in utf-16": lambda text: bytes(mail("Hello\n", text.encode("utf-16"))),
    "forwarded": lambda text: bytes(mail("Hello\n", mail(text, cte="base64"))),
    "an mbox": lambda text: mbox(mail(), mail(text, cte="base64"), mail()),
    "an mbox in gzip": lambda text: gzip.compress(mbox(mail(), mail(text, cte="quoted-printable"))),
}


@pytest.mark.parametrize("form", MAILS)
def test_a_mail_gives_what_the_log_in_it_does(form):
    for text in (TEXT, log("freebsd"), log("macos-aarch64")):
        assert answers(MAILS[form](text)) == answers(text.encode())


def test_libkts_record_survives_a_mail():
    text = (ROOT / "tests/data/v1/console.log").read_text()
    assert answers(MAILS["quoted-printable"](text)) == answers(text.encode())


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("dmesg", text)
    return packed.getvalue()


@pytest.mark.parametrize("message, cause", [
    (mail("Hello\n", zipped(TEXT)), "is an archive"),
    (mail("Hello\n", gzip.compress(TEXT.encode())[:30]), "cut short"),
    (mail(TEXT.replace("\n", "<br>"), subtype="html"), "only in HTML"),
], ids=["zip", "cut", "html"])
def test_a_part_that_cannot_be_read_is_named(tmp_path, message, cause):
    (tmp_path / "mail").write_bytes(bytes(message))
    done = ktinspect(tmp_path / "mail", "panic")
    assert done.returncode in (1, 3) and cause in done.stderr


def deflated(data, window_bits):
    packer = zlib.compressobj(wbits=window_bits)
    return packer.compress(data) + packer.flush()


@pytest.mark.parametrize("packing", [-15, 12, "zstd"])
def test_what_pstore_left_compressed_is_unpacked(tmp_path, packing):
    (tmp_path / "pstore").mkdir()
    plain, part = tmp_path / "plain", tmp_path / "pstore/dmesg-efi-1.enc.z"
    plain.write_text("Panic#1 Part1\n" + TEXT)
    if packing == "zstd":
        must("zstd", "-q", plain, "-o", part)
    else:
        part.write_bytes(deflated(plain.read_bytes(), packing))
    assert rows(part.parent, "panic") == rows(part, "panic") == rows(plain, "panic")
    (tmp_path / "pstore/dmesg-efi-2.enc.z").write_bytes(b"\xff" * 99)
    done = ktinspect("--json", part.parent, "panic")
    assert done.returncode == 3 and "dmesg-efi-2.enc.z" in done.stderr and parse(done.stdout) == rows(plain, "panic")


@pytest.mark.parametrize("prefix", ["> ", "Jan  2 03:04:05 rack-1 port7: ", "console "])
@pytest.mark.parametrize("width", [30, 72])
def test_libkts_record_survives_a_prefix_on_each_piece_of_a_wrapped_line(prefix, width):
    lines = [line for line in (ROOT / "tests/data/v1/console.log").read_text().splitlines() if line.startswith("@KT")]
    wrapped = "".join(f"{prefix}{line[at:at + width]}\n" for line in lines for at in range(0, len(line), width))
    assert answers(wrapped.encode()) == answers("\n".join(lines).encode())
