// Where the CPUs' time went.

const MODES = ["user", "system", "idle"];

function timeOf(usage) {
	return MODES.reduce((sum, mode) => sum + +usage[`${mode}_ns`], 0);
}

function usageTable(title, usages, first, nameOf) {
	const most = usages.reduce((longest, usage) => Math.max(longest, timeOf(usage)), 1);
	const modes = MODES.filter(mode => usages.some(usage => known(usage[`${mode}_ns`])));
	const bar = (usage, mode) => {
		const part = el(`span.${mode}`);
		part.style.width = `${100 * usage[`${mode}_ns`] / most}%`;
		return part;
	};
	return usages.length > 0 && el("div.usage",
		table([title, "", ...modes.map(mode => `>${mode[0].toUpperCase()}${mode.slice(1)}`)], usages, first, usage => [
			[nameOf(usage), usage.mid_update && tag("caught mid-update", "warn")],
			el("div.bar", modes.map(mode => bar(usage, mode))),
			...modes.map(mode => known(usage[`${mode}_ns`]) ? duration(+usage[`${mode}_ns`]) : "n/a"),
		]));
}

function accountSection() {
	const cpus = rowsOf("cpu_time"), threads = rowsOf("thread_time");
	// An idle thread's bar would dwarf the others, and the CPUs' table has that time.
	const busy = threads.map(usage => ({ ...usage, idle_ns: null }));
	return cpus.length + threads.length > 0 && [
		el("div.columns",
			usageTable("CPU", cpus, 8, usage => `CPU ${usage.cpu}`),
			usageTable("Thread", busy, 8, usage =>
				known(usage.tid) ? threadName(usage.tid, usage.name) : or(usage.name, "unknown thread"))),
		el("p.legend", MODES.slice(0, cpus.length ? 3 : 2).map(mode => [el(`span.swatch.${mode}`), mode])),
	];
}
