// Building the page. Text from the target only ever becomes a text node or a title.

// Controls and bidirectional marks would hide or reorder what is around them.
function visible(text) {
	return String(text).replace(/(?![\n\t])[\p{Cc}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu,
		c => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}

// Children are nodes, text or arrays of those. False and null are skipped.
function add(parent, ...children) {
	for (const child of children.flat(Infinity))
		if (child !== false && known(child))
			parent.append(child instanceof Node ? child : visible(child));
	return parent;
}

function fill(parent, ...children) {
	parent.replaceChildren();
	return add(parent, children);
}

// As in el("p.note", "text").
function el(what, ...children) {
	const [name, ...classes] = what.split(".");
	const element = document.createElement(name);
	element.classList.add(...classes);
	return add(element, children);
}

function titled(element, title) {
	element.title = visible(title);
	return element;
}

function linkTo({ id, title }) {
	return Object.assign(el("a", title), { href: `#${id}` });
}

function button(what, label, onclick) {
	return Object.assign(el(`button.${what}`, label), { type: "button", onclick });
}

// Unlike a button's, its text can be selected.
function clickable(element, title, act) {
	element.setAttribute("role", "button");
	element.onkeydown = event => {
		if (event.key !== "Enter" && event.key !== " ")
			return;
		event.preventDefault();
		act();
	};
	return Object.assign(titled(element, title), { onclick: act, tabIndex: 0 });
}

// A drag that selects a control's text ends in a click on the control.
function ignoreSelecting(click) {
	const control = click.target.closest("summary, [role=button]"), selection = getSelection();
	if (click.detail === 1 && control && !selection.isCollapsed && control.contains(selection.anchorNode)) {
		click.preventDefault();
		click.stopPropagation();
	}
}

// For when the control that had the focus is gone, or has moved far away.
function moveFocus(element) {
	const control = element.querySelector(":scope > summary") || element;
	if (control.tabIndex < 0)
		control.tabIndex = -1;
	control.focus({ preventScroll: true });
}

// Its body is built when it is first opened.
function disclosure(head, makeBody, isOpen = false) {
	const details = el("details", el("summary", head));
	const build = () => details.children.length === 1 && add(details, makeBody());
	details.addEventListener("toggle", build);
	if (isOpen) {
		details.open = true;
		build();
	}
	return details;
}

// Shows a few items, and more on request, so that the page stays small whatever the target's size.
function paged(list, items, first, render) {
	let shown = 0;
	const more = button("more", "", () => {
		const before = list.children.length;
		show(Math.min(4 * shown, 500));
		moveFocus(list.children[before]);
	});
	function show(count) {
		add(list, items.slice(shown, shown + count).map(render));
		shown += count;
		more.hidden = shown >= items.length;
		more.textContent = `Show more (${number(items.length - shown)} left)`;
	}
	show(items.length > first + 2 ? first : items.length);
	return [list, more];
}

// A title that begins with > is of a column of numbers.
function table(titles, items, first, render) {
	const cell = (name, content, i) => el(titles[i].startsWith(">") ? `${name}.right` : name, content);
	const [body, more] = paged(el("tbody"), items, first,
		item => el("tr", render(item).map((content, i) => cell("td", content, i))));
	const head = el("tr", titles.map((title, i) => cell("th", title.replace(">", ""), i)));
	return [el("div.scroll", el("table", el("thead", head), body)), more];
}

// The form in which queries and texts are compared. Copying from a page adds and changes blanks.
function folded(text) {
	return text.toLowerCase().replace(/\s+/g, " ").trim();
}

// Calls back with the folded query.
function searchBox(placeholder, search) {
	const input = Object.assign(el("input"), { type: "search", placeholder, spellcheck: false });
	input.setAttribute("aria-label", placeholder);
	input.oninput = () => search(folded(input.value));
	return input;
}

function marked(text, query) {
	if (!query)
		return text;
	const pattern = new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/ /g, "\\s+")})`, "i");
	return text.split(pattern).map((piece, i) => i % 2 ? el("mark", piece) : piece);
}

function tag(text, kind = "plain") {
	return el(`span.tag.${kind}`, text);
}

function facts(pairs) {
	return el("dl.facts", pairs.filter(([, value]) => known(value) && value !== false)
		.map(([name, value]) => el("div", el("dt", name), el("dd", value))));
}
