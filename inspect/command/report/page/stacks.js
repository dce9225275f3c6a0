// Backtraces: one, each CPU's, and all threads' in groups.

const LEAST_REPEATS = 4;

// With no symbol, an offset is from the start of the image.
function functionOf(frame) {
	const offset = known(frame.offset) && `+0x${BigInt(frame.offset).toString(16)}`;
	return frame.function || (frame.module && offset ? frame.module + offset : or(frame.pc, "??"));
}

function frameLine(frame, index) {
	const hasOffset = frame.function && !frame.inlined && known(frame.offset);
	return titled(el("div.frame",
		el("span.index", index),
		el("span.function", functionOf(frame),
			hasOffset && el("span.faint", `+0x${BigInt(frame.offset).toString(16)}`),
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

function stackView(stack, sources = []) {
	const aside = text => el("div.aside", text);
	const sourceOf = frame => sources.find(source => source.file === frame.file && source.line === frame.line);
	const opened = stack.frames.slice(culpritOf(stack)).find(sourceOf);
	return el("div.stack",
		paged(el("div"), runsOf(stack.frames), 40, ({ frame, index, repeats }) => [
			frame.interrupted && aside("interrupt or exception"),
			sourceOf(frame)
				? disclosure(frameLine(frame, index), () => sourceView(sourceOf(frame)), frame === opened)
				: frameLine(frame, index),
			repeats > 0 && aside(`the same frame ${number(repeats)} more times`)]),
		stack.from_user && aside("user mode"),
		stack.overflowed && aside("stack overflow"),
		stack.note && aside(stack.note));
}

// The start of an image's UUID is enough here.
function activity(stack) {
	const names = stack.frames.filter(frame => !frame.inlined)
		.map(frame => functionOf(frame).replace(/^(\w{8})(-\w{4}){3}-\w{12}/, "$1…"));
	return names.slice(0, 6).join(" ‹ ") || (stack.from_user ? "in user mode" : or(stack.note, "no frames"));
}

function stackRow(lead, who, stack, makeMore = () => null) {
	const head = [el("span.lead", lead), el("span.who", who), el("span.activity", activity(stack))];
	return disclosure(el("span.row", head), () => [makeMore(), stackView(stack)]);
}

function cpusSection({ summary }) {
	const panic = summary.first_panic;
	const blame = cpu => panic && panic.thread === cpu.thread && tag(or(panic.kind, "report"), "bad");
	return summary.running.length > 0 && paged(el("div.rows"), summary.running, 16,
		cpu => stackRow(`CPU ${or(cpu.cpu, "?")}`, [threadName(cpu.tid, cpu.name), blame(cpu)], cpu));
}

function groupRow(group, members) {
	const names = [...new Set(members.map(thread => thread.name || thread.task || `thread ${thread.tid}`))];
	const who = names.slice(0, 3).join(", ") + (names.length > 3 ? ", …" : "");
	const count = members.length < group.count ? `${number(members.length)} of ${number(group.count)}`
		: `${number(group.count)} ×`;
	return stackRow(count, who, group, () => el("div.members", paged(el("span"), members, 24, thread =>
		el("span.member", threadName(thread.tid, thread.name),
			el("span.faint", [thread.task, thread.state].filter(Boolean).map(word => ` ${word}`))))));
}

function stacksSection({ threads }) {
	const groups = rowsOf("stacks").map(group => ({
		...group,
		members: group.threads.map((id, i) => threads.get(id) || { tid: group.tids[i], name: group.names[i] }),
		words: group.frames.map(frame => `${functionOf(frame)} ${or(frame.file, "")} ${or(frame.module, "")}`)
			.join(" ").toLowerCase(),
	}));
	const count = el("span.count"), list = el("div");

	function search(query) {
		const matches = thread => query === String(thread.tid) || query === `state:${thread.state}`.toLowerCase() ||
			`${or(thread.name, "")} ${or(thread.task, "")}`.toLowerCase().includes(query);
		// A number means a thread, and not every address that has those digits.
		const inFrames = group => !/^\d+$/.test(query) && group.words.includes(query);
		const found = groups.map(group => [group, inFrames(group) ? group.members : group.members.filter(matches)])
			.filter(([, members]) => members.length);
		const total = found.reduce((sum, [, members]) => sum + members.length, 0);
		fill(count, `${plural(total, "thread")} in ${plural(found.length, "group")}`);
		fill(list, paged(el("div.rows"), found, 12, pair => groupRow(...pair)));
	}
	search("");
	return threads.size > 1 && groups.some(group => group.frames.length) &&
		[el("div.tools", searchBox("Function, file, name, tid or state:D", search), count), list];
}
