// The timeline's picture: a lane for each CPU, with its events and the threads that it ran.

const GUTTER = 60, AXIS = 24, RIGHT = 10;

// The thread that a context switch gives the CPU to, as text. Null for any other event.
function switchedTo(event, kernel) {
	const isSwitch = kernel === "linux" ? event.event === "sched_switch"
		: event.debugid === 0x1400000 || (kernel === "xnu" && event.debugid === 0x1400008);
	const next = isSwitch && event.args ? event.args[{ linux: "next_pid", kt: 0, xnu: 1 }[kernel]] : null;
	return /^(\d+|0x[\da-f]+)$/.test(next) ? String(BigInt(next)) : null;
}

// A turn begins at a switch, and lasts only while the events bear it out: switches can be filtered or lost.
function turnsOf(events, kernel) {
	const turns = [];
	let turn = null;
	for (const event of events) {
		if (turn && event.event !== "lost" && String(event.tid) === turn.tid)
			Object.assign(turn, { to: event.at, name: event.name, stopped: event.stopped - turn.before });
		else
			turn = null;
		const tid = switchedTo(event, kernel);
		if (tid !== null)
			turns.push(turn = { tid, from: event.at, to: event.at, before: event.stopped });
	}
	return turns.filter(({ from, to }) => to > from);
}

function lanesOf(events, kernel) {
	return [...groupBy(events, event => event.cpu)].sort(([a], [b]) => a - b)
		.map(([cpu, own]) => ({ cpu, events: own, turns: turnsOf(own, kernel) }));
}

// The stretches in which some CPU's events are missing.
function gapsOf(events) {
	return events.slice(0, -1).map((event, i) => !event.complete && { from: event.at, to: events[i + 1].at })
		.filter(Boolean);
}

function laneHeight(lanes) {
	return lanes.length > 32 ? 16 : lanes.length > 8 ? 28 : 44;
}

function xOf(view, at) {
	return GUTTER + (at - view.from) / (view.to - view.from) * view.width;
}

// Null if none of it is in view.
function extentOf(view, { from, to }) {
	const left = xOf(view, Math.max(from, view.from)), right = xOf(view, Math.min(to, view.to));
	return right < left ? null : { left, width: right - left };
}

// Times are told back from the last event, since a boot's worth of digits would not fit.
function drawAxis(pen, colour, view, trace, height) {
	const rough = (view.to - view.from) / Math.max(view.width / 110, 2), power = 10 ** Math.floor(Math.log10(rough));
	const step = Math.max(power * [1, 2, 5, 10].find(factor => factor * power >= rough), 1);
	const [size, unit] = !trace.inNs ? [1, ""]
		: [[1e9, " s"], [1e6, " ms"], [1e3, " µs"], [1, " ns"]].find(([least]) => step >= least);
	for (let at = Math.ceil(view.from / step) * step; at <= view.to; at += step) {
		const x = Math.round(xOf(view, at)), text = `${at / size}${at ? unit : ""}`.replace("-", "−");
		const room = pen.measureText(text).width;
		pen.fillStyle = colour("line");
		pen.fillRect(x, AXIS - 4, 1, height);
		pen.fillStyle = colour("faint");
		pen.fillText(text, Math.min(x - room / 2, GUTTER + view.width + RIGHT - room), AXIS / 2 - 2);
	}
}

function drawTurn(pen, colour, turn, { left, width }, top, height) {
	const isIdle = turn.tid === "0" || /^idle\b/.test(turn.name);
	pen.fillStyle = isIdle ? colour("idle") : `hsl(${Number(BigInt(turn.tid) * 137n % 360n)} ${colour("turn")})`;
	pen.fillRect(left, top, Math.max(width - 1, 0.5), height);
	if (width < 28 || height < 12)
		return;
	const name = visible(turn.name || turn.tid), room = Math.floor((width - 8) / pen.measureText("0").width);
	pen.fillStyle = colour(isIdle ? "faint" : "text");
	pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, left + 4, top + height / 2 + 1);
}

function drawLane(pen, colour, view, lane, top, height) {
	const bar = Math.round(height * 0.5), tick = height - bar - (height > 20 ? 8 : 2);
	pen.fillStyle = colour("faint");
	pen.fillText(`CPU ${or(lane.cpu, "?")}`, 2, top + height / 2);
	pen.fillStyle = colour("line");
	pen.fillRect(0, top + height - 1, GUTTER + view.width, 1);
	top += height > 20 ? 3 : 0;
	for (const turn of lane.turns) {
		const extent = extentOf(view, turn);
		if (extent)
			drawTurn(pen, colour, turn, extent, top, bar);
	}
	for (const event of lane.events.filter(({ at }) => at >= view.from && at <= view.to)) {
		const isBad = event.error || event.event === "lost", x = Math.round(xOf(view, event.at));
		pen.fillStyle = colour(isBad ? "bad" : event.matches ? "accent" : "line");
		if (isBad || !lane.turns.length)
			pen.fillRect(x, top, 1 + isBad, bar + tick + 1);
		else
			pen.fillRect(x, top + bar + 1, 1, tick);
	}
}

function drawLanes(canvas, view, trace) {
	const style = getComputedStyle(canvas), colours = {};
	const colour = name => colours[name] || (colours[name] = style.getPropertyValue(`--${name}`));
	const lane = laneHeight(trace.lanes), height = AXIS + lane * trace.lanes.length, pen = canvas.getContext("2d");
	function shade(name, span) {
		const extent = span && extentOf(view, span);
		pen.fillStyle = colour(name);
		if (extent)
			pen.fillRect(extent.left, AXIS, extent.width, height);
	}
	canvas.style.height = `${height}px`;
	canvas.width = canvas.clientWidth * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	view.width = canvas.clientWidth - GUTTER - RIGHT;
	pen.scale(devicePixelRatio, devicePixelRatio);
	Object.assign(pen, { font: `11px ${style.fontFamily}`, textBaseline: "middle" });
	trace.gaps.forEach(gap => shade("warn-back", gap));
	drawAxis(pen, colour, view, trace, height);
	trace.lanes.forEach((each, i) => drawLane(pen, colour, view, each, AXIS + i * lane, lane));
	shade("selection", view.selection);
}
