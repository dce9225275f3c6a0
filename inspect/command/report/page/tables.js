// The settings and the log.

const WORST_ROUTINE_LEVEL = 4, LOG_WINDOW = 300;

function sysctlsSection({ about }) {
	const sysctls = rowsOf("sysctls"), count = el("span.count"), list = el("div.settings");
	function search(query) {
		const found = sysctls.filter(sysctl => `${sysctl.name} ${or(sysctl.value, "")}`.toLowerCase().includes(query));
		fill(count, plural(found.length, "setting"));
		fill(list, table(["Name", "Value", about.only_changed ? "Was" : "Description"], found, 8, sysctl => [
			marked(sysctl.name, query),
			known(sysctl.value) ? marked(sysctl.value, query) : el("i.faint", or(sysctl.reason, "not known")),
			el("span.faint", about.only_changed ? sysctl.initial || el("i", "empty") : sysctl.description)]));
	}
	search("");
	return sysctls.length > 0 && [
		el("div.tools", searchBox("Name or value", search), count), list,
		!about.only_changed && el("p.legend", "This kernel does not say which have changed, so these are all of them."),
	];
}

function logLine(line, query, onclick) {
	const level = line.level < WORST_ROUTINE_LEVEL ? ".alarm" : line.level === WORST_ROUTINE_LEVEL ? ".caution" : "";
	const view = el(`div.line${level}`, el("span.index", known(line.time_ns) && seconds(line.time_ns)),
		el("span.code", marked(line.words, query)));
	if (onclick)
		Object.assign(titled(view, "Show the lines around it"), { onclick, tabIndex: 0 })
			.onkeydown = ({ key }) => key === "Enter" && onclick();
	return view;
}

function logSection() {
	const lines = rowsOf("log"), count = el("span.count"), pane = el("div.log");
	const input = searchBox("Search the log", search);
	const problems = Object.assign(el("input"), { type: "checkbox", onchange: () => input.oninput() });

	// Only a window on the lines is in the page, with the one at `at` in view.
	function show(found, query, at) {
		const from = Math.max(at - LOG_WINDOW, 0), to = Math.min(at + LOG_WINDOW, found.length);
		const isAll = found.length === lines.length;
		const views = found.slice(from, to).map(line => [
			isAll && line.after_gap && el("div.aside", line.lost ? `${plural(line.lost, "line")} lost` : "lines lost"),
			logLine(line, query, !isAll && (() => showAround(line, query)))]);
		fill(count, !isAll && `${number(found.length)} of `, plural(lines.length, "line"));
		fill(pane, from > 0 && button("more", `${number(from)} earlier`, () => show(found, query, from)), views,
			to < found.length && button("more", `${number(found.length - to)} later`, () => show(found, query, to)));
		const view = found.length ? views[at - from][1] : pane;
		requestAnimationFrame(() => pane.scrollTop = view.offsetTop - pane.clientHeight / 2);
		return view;
	}
	function showAround(line, query) {
		input.value = "";
		problems.checked = false;
		show(lines, query, lines.indexOf(line)).classList.add("here");
	}
	function search(query) {
		const worst = problems.checked ? WORST_ROUTINE_LEVEL : Infinity;
		const found = lines.filter(line => line.level <= worst && line.words.toLowerCase().includes(query));
		show(found, query, found.length - 1);
	}
	for (const line of lines)
		line.words = (line.subsystem ? `${line.subsystem}: ` : "") + or(line.text, "");
	search("");
	return lines.length > 0 && [el("div.tools", input, count, el("label", problems, "Warnings and worse")), pane];
}
