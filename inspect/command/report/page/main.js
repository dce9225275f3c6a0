// The sections in order, and what is missing from each.

// `parts` are the answers that a section is made from. `make` gives nothing if they are empty.
function sectionsOf(about) {
	return [
		{ id: "cause", title: "Backtrace", parts: ["panics"], make: causeSection },
		{ id: "cpus", title: "CPUs", parts: [], make: cpusSection },
		{ id: "waits", title: "Waits", parts: ["waits"], make: waitsSection },
		{ id: "memory", title: "Memory", parts: ["owners"], make: memorySection },
		{ id: "timeline", title: "Timeline", parts: ["trace"], make: timelineSection },
		{ id: "stacks", title: "Stacks", parts: ["threads", "stacks"], make: stacksSection },
		{ id: "account", title: "CPU time", parts: ["cpu_time", "thread_time"], make: accountSection },
		{ id: "flame", title: "Flame graph", parts: ["flame"], make: flameSection },
		{ id: "sysctls", title: "Sysctls", parts: ["sysctls"], make: sysctlsSection },
		{ id: "log", title: "Log", parts: ["log"], make: logSection },
	].filter(({ parts }) => parts.every(part => part in about.parts));
}

function outcomeOf(parts, about) {
	const outcomes = parts.map(part => about.parts[part]);
	const notes = outcomes.flatMap(each => each.notes).map(withoutAdvice);
	return { partial: outcomes.some(each => each.partial), notes: [...new Set(notes)] };
}

// One section that a strange target breaks must not take the others with it.
function buildSection(section, report) {
	const outcome = outcomeOf(section.parts, report.about);
	try {
		return { ...section, ...outcome, body: section.make(report) };
	} catch (error) {
		console.error(error);
		return { ...section, partial: true, notes: [...outcome.notes, `this page could not show it: ${error}`] };
	}
}

// One hole in a dump can give a dozen notes.
function notesView(notes, partial) {
	const lines = notes.map(note => el("div", note)), rest = notes.length > 3 ? lines.splice(2) : [];
	return notes.length > 0 && el(partial ? "div.notes.notice" : "div.notes", lines,
		rest.length > 0 && disclosure(`${rest.length} more`, () => rest));
}

function sectionView({ id, title, body, notes, partial }) {
	const heading = el("h2", title, partial && tag(body ? "partial" : "missing", "warn"));
	const content = partial ? [notesView(notes, true), body] : [body, notesView(notes)];
	return Object.assign(el("section", heading, content), { id });
}

// What bears on the whole report, and so comes before all of it.
function warnings(about, shown) {
	const whole = outcomeOf(["summary"], about), damaged = shown.filter(section => section.partial);
	const notes = [...new Set([...about.notes.map(withoutAdvice), ...whole.partial ? whole.notes : []])];
	const isPartial = whole.partial || damaged.length > 0;
	return (isPartial || about.wrong_image || notes.length > 0) && Object.assign(el("div.notice",
		about.wrong_image &&
			el("p", el("b", "The kernel image is of another build."), " Names, lines and values may be wrong."),
		isPartial && el("p", el("b", "This report is partial."), " The target is damaged or incomplete.",
			damaged.map((section, i) => [i ? ", " : " See ", linkTo(section)])),
		notesView(notes)), { id: "warnings" });
}

function footer({ about, summary }, absent) {
	return el("footer",
		disclosure("The summary as text", () => el("pre", dataOf("text").textContent)),
		absent.length > 0 && disclosure(`Nothing to show for: ${absent.map(section => section.title).join(", ")}`,
			() => facts(absent.map(section => [section.title, section.notes.join("; ") || "there is none"]))),
		el("p", "Made by ktinspect. ", about.with_secrets ? "It may hold secrets." : "Secrets read [hidden].",
			summary.build_id && [" Kernel build id: ", el("code", summary.build_id)]));
}

function main() {
	if (!dataOf("about"))
		return;
	const [about] = rowsOf("about"), [summary] = rowsOf("summary");
	const threads = new Map(rowsOf("threads").map(thread => [thread.thread, thread]));
	const report = { about, summary, threads, stacks: rowsOf("stacks"), waits: rowsOf("waits") };
	const sections = sectionsOf(about).map(section => buildSection(section, report));
	const shown = sections.filter(section => section.body || section.partial);

	document.addEventListener("click", ignoreSelecting, true);
	document.title = visible(`${headline(summary)} – ktinspect`);
	document.body.prepend(
		el("nav", el("b", "ktinspect"), shown.map(linkTo)),
		el("main", header(report, shown), warnings(about, shown), shown.map(sectionView),
			footer(report, sections.filter(section => !shown.includes(section)))));
	document.getElementById("fallback").hidden = dataOf("text").hidden = true;
}

document.addEventListener("DOMContentLoaded", main);
