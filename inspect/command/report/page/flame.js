// The flame graph of `profile`, fitted to the page and made to zoom.

const LETTER = 7.3, FLAME_ROW = 17, MOST_BOXES_IN_A_ROW = 10000; // as in flame.c

function readBox(group) {
	const { start, count } = group.dataset, rect = group.querySelector("rect");
	const text = group.querySelector("text") || group.appendChild(document.createElementNS(group.namespaceURI, "text"));
	const y = +rect.getAttribute("y"), title = group.querySelector("title").textContent;
	text.setAttribute("y", y + FLAME_ROW - 5);
	return { group, rect, text, y, title, name: title.split(" ")[0], start: +start, end: +start + +count };
}

function placeBox(box, focus, width) {
	const scale = width / (focus.end - focus.start), start = Math.max(box.start, focus.start);
	const x = (start - focus.start) * scale, size = (Math.min(box.end, focus.end) - start) * scale;
	const room = Math.floor((size - 5) / LETTER);
	if (size < 0.3)
		return null;
	box.rect.setAttribute("x", x);
	box.rect.setAttribute("width", size);
	box.text.setAttribute("x", x + 3);
	box.text.textContent = box.name.length <= room ? box.name : room < 3 ? "" : `${box.name.slice(0, room - 1)}…`;
	box.group.classList.toggle("caller", box.y > focus.y);
	return box.group;
}

// The box that an arrow key leads to, among those that are drawn. Callees are above their caller.
function neighbour(boxes, from, key) {
	const row = step => boxes.filter(box => box.group.parentNode && box.y === from.y + step * FLAME_ROW)
		.sort((a, b) => a.start - b.start);
	const overlaps = box => box.start < from.end && box.end > from.start;
	return {
		ArrowUp: () => row(-1).find(overlaps),
		ArrowDown: () => row(1).find(overlaps),
		ArrowLeft: () => row(0).filter(box => box.start < from.start).pop(),
		ArrowRight: () => row(0).find(box => box.start > from.start),
	}[key]();
}

function flameSection() {
	const boxes = [...dataOf("flame").content.querySelectorAll("g")].map(readBox), [all] = boxes;
	if (!all)
		return null;
	const svg = document.createElementNS(all.group.namespaceURI, "svg");
	const frame = el("div.flame", svg), readout = el("p.readout"), zoomed = el("span.count");
	const top = boxes.reduce((least, box) => Math.min(least, box.y), all.y), height = all.y + FLAME_ROW - top;
	const earlier = [];
	let focus = all, cursor = all;

	function draw() {
		svg.setAttribute("viewBox", `0 ${top} ${frame.clientWidth} ${height}`);
		fill(svg, boxes.map(box => placeBox(box, focus, frame.clientWidth)));
		fill(zoomed, focus === all ? "All samples" : `Zoomed to ${focus.title}`);
	}
	function point(box) {
		cursor.group.classList.remove("cursor");
		(cursor = box).group.classList.add("cursor");
		fill(readout, box.title);
	}
	function show(box) {
		point(focus = box);
		draw();
	}
	function zoom(box) {
		if (box !== focus)
			earlier.push(focus);
		show(box);
	}
	const back = () => show(earlier.pop() || all);

	for (const box of boxes) {
		box.group.onpointerenter = () => fill(readout, box.title);
		box.group.onclick = () => zoom(box);
	}
	frame.onkeydown = event => {
		if (/^Arrow(Up|Down|Left|Right)$/.test(event.key))
			point(neighbour(boxes, cursor, event.key) || cursor);
		else if (event.key === "Enter")
			zoom(cursor);
		else if (event.key === "Escape")
			back();
		else
			return;
		event.preventDefault();
	};
	Object.assign(frame, { tabIndex: 0, onfocus: () => point(cursor) }).setAttribute("aria-label", "Flame graph");
	readout.setAttribute("aria-live", "polite");
	svg.setAttribute("height", height);
	new ResizeObserver(draw).observe(frame);
	return [
		el("div.tools", zoomed,
			el("span.buttons", button("tool", "Back", back), button("tool", "All", () => zoom(all)))),
		frame, readout,
		el("p.legend", `${plural(all.end, "sample")}, with callers below. `,
			all.end > MOST_BOXES_IN_A_ROW && `Boxes of under ${100 / MOST_BOXES_IN_A_ROW}% are left out. `,
			"The kernel is orange, and user mode blue. ",
			"Click a box to zoom to it, or use the arrow keys, Enter and Escape.")];
}
