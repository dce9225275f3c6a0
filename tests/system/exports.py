"""Exports traces, and decodes Perfetto's with protoc."""
import codecs
from collections import defaultdict

from harness import ktinspect, must


def export(core, path, kind, *options):
    done = ktinspect(core, "trace", "--export", kind, "-o", path, *options)
    assert done.returncode == 0, done.stderr
    return path


def packets(path):
    """Each message as a map from a field's number to its values."""
    stack = [defaultdict(list)]
    for line in must("sh", "-c", 'protoc --decode_raw <"$0"', path).splitlines():
        number, _, rest = line.strip().partition(" ")
        if rest == "{":
            stack[-1][int(number)].append(message := defaultdict(list))
            stack.append(message)
        elif number == "}":
            stack.pop()
        else:
            stack[-1][int(number[:-1])].append(codecs.decode(rest[1:-1], "unicode_escape") if rest[0] == '"' else int(rest, 0))
    return stack[0][1]
