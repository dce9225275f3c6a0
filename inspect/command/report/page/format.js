// Reading the commands' rows, and putting their values into words.

function known(value) {
	return value !== null && value !== undefined;
}

function or(value, otherwise) {
	return known(value) ? value : otherwise;
}

// An integer that a Number cannot hold stays a string of digits: 2^53 ns is only 104 days.
function parseRow(line) {
	const keepExact = token => /^-?\d+$/.test(token) && !Number.isSafeInteger(+token) ? `"${token}"` : token;
	const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/g;
	return JSON.parse(/[:,[]-?\d{16}/.test(line) ? line.replace(tokens, keepExact) : line);
}

function dataOf(name) {
	return document.getElementById(`data-${name}`);
}

function rowsOf(name) {
	return dataOf(name).textContent.split("\n").filter(Boolean).map(parseRow);
}

function groupBy(items, keyOf) {
	const groups = new Map();
	for (const item of items) {
		const key = keyOf(item);
		if (!groups.has(key))
			groups.set(key, []);
		groups.get(key).push(item);
	}
	return groups;
}

function number(count) {
	return BigInt(count).toLocaleString("en");
}

function plural(count, noun) {
	return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function seconds(ns, digits = 6) {
	const text = String(ns).padStart(10, "0");
	return `${text.slice(0, -9)}.${text.slice(-9).slice(0, digits)}`;
}

function duration(ns) {
	const units = [[86400e9, "d"], [3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
	const [size, unit] = units.find(([least]) => ns >= least) || [1, "ns"];
	return `${+(ns / size).toPrecision(4)} ${unit}`;
}

function sizeText(bytes) {
	const units = [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"]];
	const [scale, unit] = units.find(([least]) => bytes >= least) || [];
	return unit ? `${(bytes / scale).toFixed(1)} ${unit}` : `${bytes} B`;
}

// Null if a damaged clock has put it beyond the calendar.
function date(unixSeconds) {
	const text = new Date(unixSeconds * 1000).toJSON();
	return text && text.replace("T", " ").replace(/\.\d+Z/, " UTC");
}

function threadName(tid, name) {
	return [name, known(tid) ? `(${tid})` : null].filter(Boolean).join(" ") || "unknown thread";
}

// A command's note may go on to advise an option or another command, which a page's reader cannot use.
function withoutAdvice(note) {
	return note.replace(/ with -k(?= matches| is)|, for --[a-z]+/g, "").replace(/of --(?=[a-z])/g, "of the ")
		.replace("--no-debuginfo rules out", "this report was made without")
		.replace(/([;:]|, so) ([^;:]* )?(--[a-z]|-[a-z]\b|`)[^;]*/g, "").replace(/`/g, "");
}
