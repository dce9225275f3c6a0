// Which kernel it was, and why it died.

const KERNELS = {
	linux: "Linux", xnu: "Darwin", freebsd: "FreeBSD", netbsd: "NetBSD", openbsd: "OpenBSD", dragonfly: "DragonFly",
};

function kernelName({ kernel, release }) {
	const title = or(KERNELS[kernel], "");
	// XNU's own words go on to say when and where it was built.
	const version = kernel === "xnu" && release ? release.split(":")[0] : or(release, "(release not known)");
	return version.includes(title) ? version : `${title} ${version}`;
}

function messageOf(panic) {
	return or(panic.message, "The message is not known");
}

function headline(summary) {
	if (summary.first_panic)
		return messageOf(summary.first_panic).split("\n")[0];
	if (summary.panics === 0)
		return "The kernel had not crashed";
	return summary.format[0].toUpperCase() + summary.format.slice(1);
}

function whereOf(panic) {
	return [
		known(panic.cpu) && `on CPU ${panic.cpu}`,
		(known(panic.tid) || panic.name) && `in ${threadName(panic.tid, panic.name)}`,
		known(panic.time_ns) && `${seconds(panic.time_ns)} s after boot`,
	].filter(Boolean).join(", ");
}

// A finding's next commands become links to the sections that have their answers.
function findingView(finding, index, shown) {
	const ids = { panic: "cause", bt: "stacks", threads: "stacks", meminfo: "memory", trace: "timeline" };
	const wanted = finding.next.map(command => command.split(" ")[0]).map(name => or(ids[name], name));
	const links = shown.filter(section => wanted.includes(section.id));
	const head = [el("b", finding.title), tag(finding.certainty), el("span.text", finding.text)];
	return el(index ? "li.later" : "li", disclosure(head, () => [
		finding.evidence.map(line => el("div.evidence", line)),
		links.length > 0 && el("div.see", links.map((section, i) => [i ? ", " : "See ", linkTo(section)]))], !index));
}

function header({ summary }, shown) {
	const panic = summary.first_panic, mib = bytes => number(Math.floor(bytes / 2 ** 20));
	const isFatal = panic && ["panic", "oops"].includes(panic.kind);
	return el("header",
		panic && el("p.kicker", tag(or(panic.kind, "report"), isFatal ? "bad" : "warn"), whereOf(panic)),
		el(headline(summary).length > 90 ? "h1.long" : "h1", headline(summary)),
		el("ul.findings", summary.findings.map((finding, index) => findingView(finding, index, shown))),
		facts([
			["Host", summary.hostname],
			[summary.panics === 0 ? "Stopped" : "Crashed", known(summary.crashed_at) && date(summary.crashed_at)],
			["Kernel", titled(el("span", kernelName(summary)), or(summary.release, ""))],
			["Architecture", summary.arch],
			["CPUs", summary.cpus],
			["Threads", known(summary.threads) && number(summary.threads)],
			["Uptime", known(summary.uptime_ns) && duration(+summary.uptime_ns)],
			["Load", summary.load && summary.load.map(load => load.toFixed(2)).join(" ")],
			["Free memory", known(summary.memory_total) && known(summary.memory_free) &&
				`${mib(summary.memory_free)} of ${mib(summary.memory_total)} MiB`],
			["Taint", summary.taint === "" ? "none" : summary.taint],
			["Read from", summary.format + (summary.image ? `, with ${summary.image.split("/").pop()}` : "")],
		]));
}

function attachmentView(data) {
	const flaws = [data.faulted && tag("its hook faulted", "bad"), data.cut && tag("cut short", "warn")];
	return disclosure(["Attached: ", data.name, flaws], () => [data.text && el("pre", data.text),
		el("pre.faint", data.bytes.replace(/../g, "$& ").replace(/.{48}/g, "$&\n"))]);
}

function panicView(panic, sources) {
	const registers = Object.entries(or(panic.registers, {})).filter(([, value]) => known(value));
	return [
		messageOf(panic).includes("\n") && el("pre.message", panic.message),
		panic.instruction && panic.instruction.text &&
			el("p.instruction", el("span.faint", "Executing "), el("code", panic.instruction.text)),
		stackView(panic, sources),
		el("div.extras",
			registers.length > 0 && disclosure("Registers", () => el("div.registers",
				registers.map(([name, value]) => el("div", el("span.faint", name), value)))),
			panic.data.map(attachmentView),
			panic.signature && el("p", el("span.faint", "Signature "), el("code", panic.signature))),
	];
}

function causeSection({ summary, about }) {
	const panics = rowsOf("panics"), cause = Object.entries(or(summary.first_panic, {}));
	const at = panics.findIndex(panic =>
		cause.every(([key, value]) => JSON.stringify(panic[key]) === JSON.stringify(value)));
	const others = panics.filter((panic, i) => i !== at);
	return summary.first_panic && [
		panicView(summary.first_panic, about.sources),
		about.sources.length > 0 &&
			el("p.legend", "The source was read when this report was made, and may differ from what was built."),
		others.length > 0 && [el("h3", "Also reported"), paged(el("div.rows"), others, 8, panic =>
			disclosure(el("span.row", el("span.lead", or(panic.kind, "report")),
				el("span.activity", messageOf(panic).split("\n")[0])),
			() => [el("p.faint", whereOf(panic)), panicView(panic, about.sources)]))],
	];
}
