// Backtraces: one, each CPU's, and all threads' in groups.

const LEAST_REPEATS = 4;

// With no symbol, an offset is from the start of the image.
function functionOf(frame) {
	const offset = known(frame.offset) && `+0x${BigInt(frame.offset).toString(16)}`;
	return frame.function || (frame.module && offset ? frame.module + offset : or(frame.pc, "??"));
}

function offsetOf(frame) {
	return frame.function && !frame.inlined && known(frame.offset) ? `+0x${BigInt(frame.offset).toString(16)}` : "";
}

function frameLine(frame, index) {
	return titled(el("div.frame",
		el("span.index", index),
		el("span.function", functionOf(frame),
			el("span.faint", offsetOf(frame)),
			frame.inlined && el("span.faint", " inlined"),
			frame.function && frame.module && el("span.faint", ` [${frame.module}]`)),
		frame.file && el("span.place", `${frame.file}:${frame.line}`)), or(frame.pc, ""));
}

function sourceView(source) {
	return el("div.source",
		source.newer && el("p.notice", "This file is newer than the kernel image, so its lines may have moved."),
		el("div.scroll", source.lines.map((text, i) =>
			el(source.first + i === source.line ? "div.line.here" : "div.line",
				el("span.index", source.first + i), el("span.code", text)))));
}

// Runaway recursion becomes one frame and a count.
function runsOf(frames) {
	const runs = [];
	for (let index = 0; index < frames.length; index++) {
		const frame = frames[index];
		const isSame = next => next && frame.pc && next.pc === frame.pc && !next.inlined && !frame.inlined;
		let repeats = 0;
		while (isSame(frames[index + repeats + 1]))
			repeats++;
		repeats = repeats < LEAST_REPEATS ? 0 : repeats;
		runs.push({ frame, index, repeats });
		index += repeats;
	}
	return runs;
}

// The frames before the first that a signature names only report the failure.
function culpritOf({ frames, signature }) {
	const names = or(signature, "").split("|");
	const named = frames.find(frame => frame.function && names[0].endsWith(`:${frame.function}`));
	return named && named.pc ? frames.findIndex(frame => frame.pc === named.pc) : 0;
}

// A sleeper's first frames are those of the scheduler and of the lock. `caller` is the one after them, if known.
function blockedAt({ frames }, caller) {
	const ownFrames = /(^|_)(switch|schedule|yield|sleep|block|wait|mutex|rwsem|down|spin)(_|$)/;
	const named = frames.find(frame => caller && frame.function === caller);
	return Math.max(frames.findIndex(frame => frame === named ||
		((!named || frame.pc === named.pc) && !ownFrames.test(frame.function))), 0);
}

// The source is unfolded at the first frame, from `start` on, that has some.
function stackView(stack, sources, start = culpritOf(stack)) {
	const aside = text => el("div.aside", text);
	const sourceOf = frame => sources.find(source => source.file === frame.file && source.line === frame.line);
	const opened = stack.frames.slice(start).find(sourceOf);
	return el("div.stack",
		paged(el("div"), runsOf(stack.frames), 40, ({ frame, index, repeats }) => [
			frame.interrupted && aside("interrupt or exception"),
			sourceOf(frame)
				? disclosure(frameLine(frame, index), () => sourceView(sourceOf(frame)), frame === opened)
				: frameLine(frame, index),
			repeats > 0 && aside(`the same frame ${number(repeats)} more times`)]),
		stack.from_user && aside("user mode"),
		stack.overflowed && aside("stack overflow"),
		stack.note && aside(withoutAdvice(stack.note)));
}

// The start of an image's UUID is enough here.
function activity(stack) {
	const names = stack.frames.filter(frame => !frame.inlined)
		.map(frame => functionOf(frame).replace(/^(\w{8})(-\w{4}){3}-\w{12}/, "$1…"));
	return names.slice(0, 6).join(" ‹ ") ||
		(stack.from_user ? "in user mode" : withoutAdvice(or(stack.note, "no frames")));
}

function stackRow(lead, who, stack, makeBody) {
	const head = [el("span.lead", lead), el("span.who", who), el("span.activity", activity(stack))];
	return disclosure(el("span.row", head), makeBody);
}

function cpusSection({ summary, about }) {
	const panic = summary.first_panic;
	const blame = cpu => panic && panic.thread === cpu.thread && tag(or(panic.kind, "report"), "bad");
	return summary.running.length > 0 && paged(el("div.rows"), summary.running, 16,
		cpu => stackRow(`CPU ${or(cpu.cpu, "?")}`, [threadName(cpu.tid, cpu.name), blame(cpu)], cpu,
			() => stackView(cpu, about.sources)));
}

function groupRow(group, members, sources) {
	const few = members.length <= 3 || members[0].isExact;
	const names = [...new Set(members.map(thread =>
		few ? threadName(thread.tid, thread.name || thread.task)
			: thread.name || thread.task || `thread ${thread.tid}`))];
	const who = names.slice(0, 3).join(", ") + (names.length > 3 ? ", …" : "");
	const count = members.length < group.count ? `${number(members.length)} of ${number(group.count)}`
		: `${number(group.count)} ×`;
	return stackRow(count, who, group, () => [
		el("div.members", paged(el("span"), members, 24, thread =>
			el("span.member", threadName(thread.tid, thread.name),
				el("span.faint", [thread.task, thread.state].filter(Boolean).map(word => ` ${word}`))))),
		stackView(group, sources, blockedAt(group))]);
}

// A state's own word, and the letter that `ps` has for it.
function statesOf(thread) {
	const letters = { running: "r", runnable: "r", sleeping: "s", blocked: "d" };
	return [folded(or(thread.state, "")), letters[thread.state]];
}

// All that the page shows of a frame or a thread, so that whatever is copied from it can be found.
function frameWords(frame, index) {
	return [index, functionOf(frame) + offsetOf(frame), frame.inlined && "inlined", frame.module && `[${frame.module}]`,
		frame.file && `${frame.file}:${frame.line}`, frame.pc].filter(word => word === 0 || word).join(" ");
}

function searchableGroups({ threads, stacks, waits }) {
	const waitsOf = groupBy(waits, wait => wait.tid), heldBy = groupBy(waits, wait => wait.owner);
	const member = thread => {
		const objects = [waitsOf, heldBy].flatMap(index => index.get(thread.tid) || [])
			.map(wait => `${objectName(wait)} ${or(wait.object, "")}`);
		const words = [threadName(thread.tid, thread.name), thread.task, thread.state, thread.address];
		return { ...thread, states: statesOf(thread), words: folded([...words, ...new Set(objects)].join(" ")),
			ownName: folded([thread.name, thread.task].join(" ")) };
	};
	return stacks.map(group => ({
		...group,
		members: group.threads.map((id, i) => member(threads.get(id) || { tid: group.tids[i], name: group.names[i] })),
		words: folded(group.frames.map(frameWords).join(" ")),
	}));
}

// Pairs of a group and its threads that have every word of the query.
function findThreads(groups, query) {
	// A number alone means a thread, and not every address that has those digits.
	const isNumber = /^\d+$/.test(query), exactFirst = (a, b) => b.isExact - a.isExact;
	// A log writes a function's size after the offset.
	const terms = query.replace(/(\+0x\w+)\/0x\w+/g, "$1").split(/[ ,‹…]+/).filter(Boolean);
	const has = (thread, term) => term.startsWith("state:") ? thread.states.includes(term.slice("state:".length))
		: isNumber ? term === String(thread.tid) || thread.ownName.includes(term) : thread.words.includes(term);
	return groups.map(group => {
		const rest = terms.filter(term => isNumber || !group.words.includes(term));
		return [group, group.members.filter(thread => rest.every(term => has(thread, term)))
			.map(thread => ({ ...thread, isExact: query === String(thread.tid) })).sort(exactFirst)];
	}).filter(([, members]) => members.length).sort(([, [a]], [, [b]]) => exactFirst(a, b));
}

function stacksSection(report) {
	const groups = searchableGroups(report), count = el("span.count"), list = el("div");
	const states = new Set(groups.flatMap(group => group.members.flatMap(thread => thread.states)));
	const state = ["D", "R", "S"].find(letter => states.has(letter.toLowerCase()));
	const hint = `Function, file, lock, name, tid${state ? ` or state:${state}` : ""}`;

	function search(query) {
		const found = findThreads(groups, query);
		const total = found.reduce((sum, [, members]) => sum + members.length, 0);
		fill(count, `${plural(total, "thread")} in ${plural(found.length, "group")}`);
		fill(list, paged(el("div.rows"), found, 12, pair => groupRow(...pair, report.about.sources)));
	}
	search("");
	return report.threads.size > 1 && groups.some(group => group.frames.length) && [
		el("div.tools", searchBox(hint, search), count), list];
}
