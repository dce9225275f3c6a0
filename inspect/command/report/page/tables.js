// The settings and the log.

const WORST_ROUTINE_LEVEL = 4, LOG_WINDOW = 300;

// Linux computes these from the machine's memory, CPUs and state, so what the image has is no default.
const SET_BY_KERNEL = new RegExp(`^(${[
	"debug.kprobes-optimization", "fs.(aio-nr|file-max|epoll.max_user_watches|(fa|i)notify.max_.*|quota..*)",
	"kernel.(bootloader_.*|ftrace_enabled|(nmi_)?watchdog|watchdog_cpumask|numa_balancing|pid_max|pty.nr|tainted)",
	"kernel.(io_delay_type|printk)", "net.sctp.sctp_[rw]?mem",
	"kernel.(threads-max|perf_event_max_sample_rate|random.entropy_avail|sched_(latency|.*_granularity)_ns)",
	"net.core.bpf_jit_limit", "net.ipv4.(inet_peer_threshold|route.(gc_thresh|max_size)|tcp_max_orphans|(tcp|udp)_mem)",
	"net.(netfilter.)?nf_conntrack_(buckets|max|expect_max)",
	"vm.((admin|user)_reserve|min_free)_kbytes|vm.page-cluster",
].join("|")})$`);

function sysctlsSection({ about }) {
	const sysctls = rowsOf("sysctls"), count = el("span.count"), list = el("div.settings");
	const titles = ["Name", "Value", about.only_changed ? "Built-in value" : "Description"];
	const isComputed = sysctl => about.only_changed && SET_BY_KERNEL.test(sysctl.name);
	function search(query) {
		const found = sysctls.filter(sysctl => folded(`${sysctl.name} ${or(sysctl.value, "")}`).includes(query));
		const computed = found.filter(isComputed), others = found.filter(sysctl => !isComputed(sysctl));
		const cells = sysctl => [marked(sysctl.name, query),
			known(sysctl.value) ? marked(sysctl.value, query) : el("i.faint", or(sysctl.reason, "not known"))];
		fill(count, plural(found.length, "setting"));
		fill(list,
			others.length > 0 && table(titles, others, 8,
				sysctl => [...cells(sysctl),
					el("span.faint", about.only_changed ? sysctl.initial || el("i", "empty") : sysctl.description)]),
			computed.length > 0 && disclosure(
				`${number(computed.length)} that the kernel sets for itself, though a user can set some too`,
				() => table(["Name", "Value"], computed, 40, cells), query !== ""));
	}
	search("");
	return sysctls.length > 0 && [
		el("div.tools", searchBox("Name or value", search), count), list,
		el("p.legend", about.only_changed ? "These differ from the values that are built into the kernel's image."
			: "This kernel does not say which have changed, so these are all of them."),
	];
}

function logLine(line, query, onclick) {
	const level = line.level < WORST_ROUTINE_LEVEL ? ".alarm" : line.level === WORST_ROUTINE_LEVEL ? ".caution" : "";
	const view = el(`div.line${level}`, el("span.index", known(line.time_ns) && seconds(line.time_ns)),
		el("span.code", marked(line.words, query)));
	return onclick ? clickable(view, "Show the lines around it", () => onclick(view)) : view;
}

function logSection() {
	const lines = rowsOf("log"), count = el("span.count"), pane = el("div.log");
	const input = searchBox("Search the log", search);
	const problems = Object.assign(el("input"), { type: "checkbox", onchange: () => input.oninput() });
	const back = button("tool", "Back to the matches", () => {
		input.oninput();
		input.focus();
	});
	const centre = view => pane.scrollTop = view.offsetTop - pane.clientHeight / 2;

	// Only a window on the lines is in the page, with the one at `at` in view.
	function show(found, query, at) {
		const from = Math.max(at - LOG_WINDOW, 0), to = Math.min(at + LOG_WINDOW, found.length);
		const isAll = found.length === lines.length;
		const views = found.slice(from, to).map(line => [
			isAll && line.after_gap && el("div.aside", line.lost ? `${plural(line.lost, "line")} lost` : "lines lost"),
			logLine(line, query, !isAll && (match => showAround(line, query, match)))]);
		const more = (label, next) => button("more", label, () => moveFocus(show(found, query, next)));
		fill(count, !isAll && `${number(found.length)} of `, plural(lines.length, "line"));
		fill(pane, from > 0 && more(`${number(from)} earlier`, from), views,
			to < found.length && more(`${number(found.length - to)} later`, to));
		const view = found.length ? views[at - from][1] : pane;
		if (pane.isConnected)
			centre(view);
		else
			requestAnimationFrame(() => centre(view));
		return view;
	}
	// The pane grows, so the page is scrolled to keep the line where the match was.
	function showAround(line, query, match) {
		const { top } = match.getBoundingClientRect(), view = show(lines, query, lines.indexOf(line));
		back.hidden = false;
		view.classList.add("here");
		scrollBy(0, view.getBoundingClientRect().top - top);
		view.scrollIntoView({ block: "nearest" });
		moveFocus(view);
	}
	function search(query) {
		const worst = problems.checked ? WORST_ROUTINE_LEVEL : Infinity;
		// A line that is copied from the page begins with its time.
		const time = line => /^\d+\.\d{6}\b/.test(query) && known(line.time_ns) ? `${seconds(line.time_ns)} ` : "";
		const found = lines.filter(line => line.level <= worst && (time(line) + line.folded).includes(query));
		back.hidden = true;
		show(found, query, found.length - 1);
	}
	for (const line of lines) {
		line.words = (line.subsystem ? `${line.subsystem}: ` : "") + or(line.text, "");
		line.folded = folded(line.words);
	}
	search("");
	return lines.length > 0 && [el("div.tools", input, back, count, el("label", problems, "Warnings and worse")), pane];
}
