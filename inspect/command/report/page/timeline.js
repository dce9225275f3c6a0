// The last events: zooming their picture, and listing those in view.

function clockOf(event) {
	return or(event.time_ns, event.timestamp);
}

function between(start, end) {
	return Number(BigInt(end) - BigInt(start));
}

function readTrace(kernel) {
	const events = rowsOf("trace"), last = events[events.length - 1];
	// Counting back from the last keeps the times small enough to be exact.
	let stopped = 0;
	for (const event of events) {
		stopped += Number(or(event.stopped_ns, 0));
		Object.assign(event, { at: between(clockOf(last), clockOf(event)), stopped, matches: true });
	}
	const inNs = events.some(event => known(event.time_ns) || known(event.delta_ns));
	return { events, inNs, lanes: lanesOf(events, kernel), gaps: gapsOf(events) };
}

// Linux's text names its event itself.
function describe(event, kernel) {
	if (event.event === "lost")
		return known(event.count) ? `${plural(event.count, "event")} lost here` : "events were lost here";
	const text = or(event.text, "(unreadable)");
	return kernel === "linux" ? text : [event.event, event.phase, event.error && "(error)"].filter(Boolean).join(" ") +
		(text && `: ${text}`);
}

// Tracing may have stopped long before the crash.
function endOf(last, panic) {
	const gap = panic && known(panic.time_ns) && known(last.time_ns) && between(last.time_ns, panic.time_ns);
	const crash = gap && `, ${duration(Math.abs(gap))} ${gap > 0 ? "before" : "after"} the ${or(panic.kind, "report")}`;
	return `Time 0 is the last event${crash || ""}. `;
}

function eventTable(events, view, inNs) {
	return table([`>${inNs ? "Time" : "Ticks"}, newest first`, ">CPU", "Thread", "Event"], events, 10, event => [
		view.clock(event), event.cpu, known(event.tid) && threadName(event.tid, event.name),
		el(event.error || event.event === "lost" ? "span.alarm" : "span", marked(event.words, view.query))]);
}

function moveView(view, from, span) {
	span = Math.min(Math.max(span, 10), view.whole);
	view.from = Math.min(Math.max(from, -view.whole), -span);
	view.to = view.from + span;
	view.show();
}

function zoomView(view, factor, centre = view.to < 0 ? (view.from + view.to) / 2 : 0) {
	moveView(view, centre - (centre - view.from) * factor, (view.to - view.from) * factor);
}

function panView(view, share) {
	moveView(view, view.from + share * (view.to - view.from), view.to - view.from);
}

function followPointer(canvas, view, trace, readout) {
	const timeAt = ({ offsetX }) => view.from + (offsetX - GUTTER) / view.width * (view.to - view.from);
	const pixel = () => (view.to - view.from) / view.width;
	let anchor = null;

	function tell(pointer) {
		const lane = trace.lanes[Math.floor((pointer.offsetY - AXIS) / laneHeight(trace.lanes))], at = timeAt(pointer);
		if (!lane)
			return;
		const event = lane.events.reduce((a, b) => Math.abs(a.at - at) <= Math.abs(b.at - at) ? a : b);
		const turn = lane.turns.find(({ from, to }) => from <= at && at <= to);
		if (Math.abs(event.at - at) < 4 * pixel())
			fill(readout, `${view.clock(event)}  ${threadName(event.tid, event.name)}  ${event.words}`);
		else
			fill(readout, turn &&
				`${threadName(turn.tid, turn.name)} for ${view.length(turn.to - turn.from - turn.stopped)}`);
	}
	canvas.onpointerdown = pointer => {
		anchor = timeAt(pointer);
		canvas.setPointerCapture(pointer.pointerId);
		tell(pointer);
	};
	canvas.onpointermove = pointer => {
		if (anchor === null)
			return tell(pointer);
		view.selection = { from: Math.min(anchor, timeAt(pointer)), to: Math.max(anchor, timeAt(pointer)) };
		drawLanes(canvas, view, trace);
	};
	canvas.onpointerup = canvas.onpointercancel = ({ type }) => {
		const { from, to } = view.selection || {};
		anchor = view.selection = null;
		if (type === "pointerup" && to - from > 4 * pixel())
			moveView(view, from, to - from);
		else
			drawLanes(canvas, view, trace);
	};
	// The plain wheel is left to scroll the page.
	canvas.addEventListener("wheel", wheel => {
		if (wheel.ctrlKey || wheel.metaKey)
			zoomView(view, Math.exp(wheel.deltaY / 300), timeAt(wheel));
		else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY))
			panView(view, wheel.deltaX / view.width);
		else
			return;
		wheel.preventDefault();
	}, { passive: false });
}

function timelineSection({ summary, about }) {
	const trace = readTrace(summary.kernel), { events } = trace;
	if (!events.length)
		return null;
	const canvas = el("canvas"), readout = el("p.readout"), count = el("span.count"), list = el("div.events");
	const whole = Math.max(-events[0].at, 10);
	const view = {
		whole, from: -whole, to: 0, query: "",
		clock: event => trace.inNs ? seconds(clockOf(event), 9) : clockOf(event),
		length: span => trace.inNs ? duration(span) : plural(Math.round(span), "tick"),
		show() {
			const shown = events.filter(({ at, matches }) => matches && at >= view.from && at <= view.to).reverse();
			fill(count, `${plural(shown.length, "event")} in ${view.length(view.to - view.from)}`);
			fill(list, eventTable(shown, view, trace.inNs));
			drawLanes(canvas, view, trace);
		},
	};
	function search(query) {
		for (const event of events)
			event.matches = folded(`${threadName(event.tid, event.name)} ${event.words}`).includes(query);
		view.query = query;
		view.show();
	}
	const controls = [
		["←", "Earlier", () => panView(view, -0.5)], ["→", "Later", () => panView(view, 0.5)],
		["−", "Zoom out", () => zoomView(view, 2)], ["+", "Zoom in", () => zoomView(view, 0.5)],
		["All", "Show all", () => moveView(view, -whole, whole)],
	];
	const isCut = events.filter(event => event.event !== "lost").length >= about.events;

	events.forEach(event => event.words = describe(event, summary.kernel));
	followPointer(canvas, view, trace, readout);
	view.show();
	new ResizeObserver(() => requestAnimationFrame(() => drawLanes(canvas, view, trace))).observe(canvas);
	matchMedia("(prefers-color-scheme: dark)").addEventListener("change", view.show);
	return [
		el("div.tools", searchBox("Event or thread", search), count,
			el("span.buttons", controls.map(([label, title, act]) => titled(button("tool", label, act), title)))),
		canvas, readout,
		el("p.legend", isCut && `Only the last ${plural(about.events, "event")} are in this report. `,
			endOf(events[events.length - 1], summary.first_panic),
			"Marks are events, and bars are threads between context switches. ",
			events[events.length - 1].stopped > 0 && "Bars span a debugger's stops, which their times leave out. ",
			trace.gaps.length > 0 && "Where it is shaded, some CPUs' events are missing. ",
			"Drag, or hold Ctrl and scroll, to zoom."),
		list,
	];
}
