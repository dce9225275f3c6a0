// The wait graph. A thread waits for one thing, which has one holder, so the graph is trees and cycles.

const OPEN_DEPTH = 4;

function threadNode(tid, name) {
	return el("span.node", threadName(tid, name));
}

function objectNode(wait) {
	const words = [wait.kind, or(wait.symbol, wait.object), wait.label && `"${wait.label}"`];
	return titled(el("span.node.object", words.filter(Boolean).join(" ") || "something"), or(wait.object, ""));
}

// What XNU knows of the far end of a wait.
function beyond(wait) {
	return el("span.faint",
		known(wait.owner_pid) && ` of pid ${wait.owner_pid}`,
		known(wait.last_tid) && ` in the end for thread ${wait.last_tid}`,
		known(wait.last_pid) && ` in the end for pid ${wait.last_pid}`);
}

// Equal only for waits on one object. XNU's include user addresses, which two processes can both have.
function objectKey(wait, thread) {
	const isUsers = wait.kind && wait.object < 2 ** 48;
	return JSON.stringify([or(wait.object, wait.thread), isUsers && thread.pid,
		wait.kind, wait.label, wait.owner_pid, wait.last_tid, wait.last_pid]);
}

// A branch for each object that these waits are for, and under it the waiters and what they hold.
function branches(waits, byOwner, depth) {
	const objects = [...groupBy(waits, wait => wait.key).values()].sort((a, b) => b.length - a.length);
	const holdsAny = wait => byOwner.has(wait.tid);

	// Only the start of one chain is unfolded, since a convoy has thousands.
	function waiterView(wait) {
		const held = () => branches(byOwner.get(wait.tid), byOwner, depth + 1);
		const isOpen = wait === objects[0][0] && (depth + 1) % OPEN_DEPTH;
		return el("li", el("span.edge", "blocks"), threadNode(wait.tid, wait.name), holdsAny(wait) &&
			(isOpen ? held() : disclosure(`and it blocks ${plural(byOwner.get(wait.tid).length, "thread")}`, held)));
	}
	return paged(el("ul.tree"), objects, 6, waiters =>
		el("li", known(waiters[0].owner) && el("span.edge", "holds"), objectNode(waiters[0]), beyond(waiters[0]),
			paged(el("ul.tree"), waiters.sort((a, b) => holdsAny(b) - holdsAny(a)), 4, waiterView)));
}

function cyclesOf(waits) {
	const left = new Map(waits.filter(wait => wait.deadlock).map(wait => [wait.tid, wait]));
	const cycles = [];
	for (let wait of left.values()) {
		const cycle = [];
		for (; wait; wait = left.get(wait.owner)) {
			left.delete(wait.tid);
			cycle.push(wait);
		}
		cycles.push(cycle);
	}
	return cycles;
}

function holderView(tid, name, byOwner) {
	return el("div.graph", threadNode(tid, name), branches(byOwner.get(tid), byOwner, 0));
}

function cycleView(cycle, byOwner) {
	const steps = paged(el("ol"), cycle, 20, wait => el("li",
		threadNode(wait.tid, wait.name), el("span.edge", "waits for"), objectNode(wait), el("span.edge", "held by"),
		el("span.faint", threadName(wait.owner, wait.owner_name))));
	return [
		el("div.graph", el("p", tag("deadlock", "bad"), plural(cycle.length, "thread")), el("div.cycle", steps)),
		paged(el("div"), cycle.filter(wait => byOwner.has(wait.tid)), 4,
			wait => holderView(wait.tid, wait.name, byOwner)),
	];
}

function waitsSection({ threads }) {
	const waits = rowsOf("waits").map(wait => ({ ...wait, key: objectKey(wait, threads.get(wait.thread)) }));
	const waiting = new Set(waits.map(wait => wait.tid));
	const byOwner = groupBy(waits.filter(wait => known(wait.owner) && !wait.deadlock), wait => wait.owner);
	const roots = [...byOwner.values()].filter(([wait]) => !waiting.has(wait.owner))
		.sort((a, b) => b.length - a.length);
	const unowned = waits.filter(wait => !known(wait.owner));
	return waits.length > 0 && [
		paged(el("div"), cyclesOf(waits), 4, cycle => cycleView(cycle, byOwner)),
		paged(el("div"), roots, 6, ([wait]) => holderView(wait.owner, wait.owner_name, byOwner)),
		unowned.length > 0 && el("div.graph",
			el("p.faint", `${plural(unowned.length, "wait")} for which no holding thread is known`),
			branches(unowned, byOwner, 0)),
	];
}
