"""Sampled stacks. In the scenario `recorder` one thread spins for 25 ticks of the sampling timer."""
from xml.etree import ElementTree

from harness import functions, ktinspect, patched, row, rows

SPIN = ["tour_spin", "recorder_tour", "scenario_main", "thread_main", "x86_thread_entry"]


def test_the_timer_finds_the_spinning_thread(tour):
    stacks = rows(tour, "profile", "--tid", 13)
    assert functions(stacks[0]) == SPIN and stacks[0]["count"] >= 20
    samples = rows(tour, "trace", "--instance", "profile", "--tid", 13)
    assert sum(stack["count"] for stack in stacks) == stacks[0]["total"] == len(samples)
    assert {sample["args"]["state"] for sample in samples} == {"running"} and samples[-1]["args"]["cycles"] > 0


def test_shares_come_from_the_time_that_every_cpu_still_covers(tour, tmp_path):
    ring = "kt_trace_default.tracer->next->cpus[0].ring"
    changed = patched(tour, tmp_path, {f"{ring}.slots[{i}].stamp": 0 for i in range(30)})
    complete = [sample["complete"] for sample in rows(changed, "trace", "--instance", "profile") if "frames" in sample]
    assert rows(changed, "profile")[0]["total"] == sum(complete) < len(complete)
    assert "left out" in ktinspect(changed, "profile").stderr


def test_an_event_samples_the_stack_that_recorded_it(tour):
    stack = row(tour, "profile", "--trigger", "tour.nap")
    assert stack["count"] == 3 and functions(stack)[:3] == ["tour_step", "tour_events", "recorder_tour"]


def test_folded_stacks_and_the_flame_graph_hold_every_sample(tour, tmp_path):
    stacks = rows(tour, "profile")
    folded = ktinspect(tour, "profile", "--export", "folded").stdout.splitlines()
    assert sorted(folded) == sorted(f"{';'.join(reversed(functions(stack)))} {stack['count']}" for stack in stacks)

    assert ktinspect(tour, "profile", "--export", "svg", "-o", tmp_path / "flame.svg").returncode == 0
    widths = {box.find("{*}title").text.split()[0]: float(box.find("{*}rect").get("width"))
              for box in ElementTree.parse(tmp_path / "flame.svg").findall(".//{*}g[{*}title]")}
    spun = sum(stack["count"] for stack in stacks if "tour_spin" in functions(stack))
    assert abs(widths["tour_spin"] / widths["all"] - spun / stacks[0]["total"]) < 0.001
