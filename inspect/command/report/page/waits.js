// The wait graph. A thread waits for one thing, which has one holder, so the graph is trees and cycles.

const OPEN_DEPTH = 4;

// A line that begins with a thread. A click on the thread unfolds its stack below the line.
function threadLine(graph, tid, name, ...rest) {
	const node = el("span.node", threadName(tid, name)), stack = graph.stacks.get(tid), below = el("div.below");
	function toggle() {
		const isOpen = !below.firstChild, wait = graph.waits.get(tid);
		fill(below, isOpen && stackView(stack, graph.sources, blockedAt(stack, wait && wait.function)));
		node.setAttribute("aria-expanded", isOpen);
	}
	return [stack ? clickable(node, "Show its stack", toggle) : node, rest, below];
}

function objectName(wait) {
	const words = [wait.kind !== "unknown" && wait.kind, or(wait.symbol, wait.object), wait.label && `"${wait.label}"`];
	return words.filter(Boolean).join(" ") || "something";
}

function objectNode(wait) {
	return titled(el("span.node.object", objectName(wait)), or(wait.object, ""));
}

function circumstances(wait) {
	return el("span.faint", wait.function && ` in ${wait.function}`,
		known(wait.waited_ns) && ` for ${wait.spins ? "up to " : ""}${duration(+wait.waited_ns)}`,
		wait.detail && ` (${wait.detail})`,
		...wait.likely_owners.map(({ tid, name, evidence }) => `; likely held by ${tid} "${name}": ${evidence}`));
}

// What XNU knows of the far end of a wait.
function beyond(wait) {
	return el("span.faint",
		known(wait.owner_pid) && ` of pid ${wait.owner_pid}`,
		known(wait.last_tid) && ` in the end for thread ${wait.last_tid}`,
		known(wait.last_pid) && ` in the end for pid ${wait.last_pid}`);
}

// Equal only for waits on one object, or on one label, such as a disk's, where there is no address.
// Objects include user addresses, which two processes can both have.
function objectKey(wait, thread) {
	const isUsers = wait.kind && known(wait.object) && wait.object < 2 ** 48;
	return JSON.stringify([or(wait.object, wait.label || wait.thread), isUsers && thread.pid,
		wait.kind, wait.label, wait.owner_pid, wait.last_tid, wait.last_pid]);
}

// How many threads these waits hold up, theirs included.
function weight(waits, graph) {
	return waits.reduce((sum, wait) => sum + 1 + or(graph.behind.get(wait.tid), 0), 0);
}

// A branch for each object that these waits are for, and under it the waiters and what they hold.
function branches(waits, graph, depth) {
	const { byOwner } = graph;
	const objects = [...groupBy(waits, wait => wait.key).values()].sort((a, b) => weight(b, graph) - weight(a, graph));
	const holdsAny = wait => byOwner.has(wait.tid);

	// Only the start of one chain is unfolded, since a convoy has thousands.
	function waiterView(wait) {
		const held = () => branches(byOwner.get(wait.tid), graph, depth + 1);
		const isOpen = wait === objects[0][0] && (depth + 1) % OPEN_DEPTH;
		return el("li", el("span.edge", "blocks"), threadLine(graph, wait.tid, wait.name, circumstances(wait)),
			holdsAny(wait) &&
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

function holderView(tid, name, graph, remark) {
	return el("div.graph", threadLine(graph, tid, name, el("span.faint", remark)),
		branches(graph.byOwner.get(tid), graph, 0));
}

function rootView(waits, graph) {
	const [{ owner, owner_name, root }] = waits;
	const doing = { running: " is running or runnable, and", asleep: " is asleep or stopped, and" }[root];
	return holderView(owner, owner_name, graph, [doing, ` holds up ${plural(weight(waits, graph), "thread")}`]);
}

function cycleView(cycle, graph) {
	const steps = paged(el("ol"), cycle, 20, wait => el("li", threadLine(graph, wait.tid, wait.name,
		el("span.edge", "waits for"), objectNode(wait), circumstances(wait), el("span.edge", "held by"),
		el("span.faint", threadName(wait.owner, wait.owner_name)))));
	return [
		el("div.graph", el("p", tag("deadlock", "bad"), plural(cycle.length, "thread")), el("div.cycle", steps)),
		paged(el("div"), cycle.filter(wait => graph.byOwner.has(wait.tid)), 4,
			wait => holderView(wait.tid, wait.name, graph)),
	];
}

// For each thread, how many others wait for it, directly or not. A chain may be too long for recursion.
function countBehind(waits, byOwner) {
	const order = waits.filter(wait => !byOwner.has(wait.tid)), behind = new Map(), left = new Map();
	const byTid = new Map(waits.map(wait => [wait.tid, wait]));
	for (const { tid, owner, deadlock } of order) {
		if (deadlock || !known(owner))
			continue;
		behind.set(owner, or(behind.get(owner), 0) + or(behind.get(tid), 0) + 1);
		left.set(owner, or(left.get(owner), byOwner.get(owner).length) - 1);
		if (!left.get(owner) && byTid.has(owner))
			order.push(byTid.get(owner));
	}
	return behind;
}

function graphOf(waits, stacks, sources) {
	const byOwner = groupBy(waits.filter(wait => known(wait.owner) && !wait.deadlock), wait => wait.owner);
	return {
		sources, byOwner, behind: countBehind(waits, byOwner),
		waits: new Map(waits.map(wait => [wait.tid, wait])),
		stacks: new Map(stacks.flatMap(stack => stack.tids.map(tid => [tid, stack]))),
	};
}

function waitsSection(report) {
	const waits = report.waits.map(wait => ({ ...wait, key: objectKey(wait, report.threads.get(wait.thread)) }));
	const graph = graphOf(waits, report.stacks, report.about.sources);
	const roots = [...graph.byOwner.values()].filter(([wait]) => !graph.waits.has(wait.owner))
		.sort((a, b) => weight(b, graph) - weight(a, graph));
	const unowned = waits.filter(wait => !known(wait.owner));
	return waits.length > 0 && [
		paged(el("div"), cyclesOf(waits), 4, cycle => cycleView(cycle, graph)),
		paged(el("div"), roots, 6, held => rootView(held, graph)),
		unowned.length > 0 && el("div.graph",
			el("p.faint", `${plural(unowned.length, "wait")} for which no holding thread is known`),
			branches(unowned, graph, 0)),
		el("p.legend", "Click a thread for its stack. Each time is the least that the wait has lasted."),
	];
}
