// Who held the memory.

function sizeTable(titles, owners, total, cellsOf) {
	const bar = owner => {
		const part = el(owner.kind === "free" ? "span.idle" : "span.system");
		part.style.width = `${100 * or(owner.bytes, 0) / total}%`;
		return el("div.bar", part);
	};
	return el("div.usage", table([">Size", "", ...titles], owners, 10, owner =>
		[known(owner.bytes) ? sizeText(+owner.bytes) : "n/a", bar(owner), ...cellsOf(owner)]));
}

function memorySection() {
	const owners = rowsOf("owners"), sum = some => some.reduce((bytes, owner) => bytes + +owner.bytes, 0);
	const kinds = [...groupBy(owners, owner => owner.kind)]
		.map(([kind, own]) => ({ kind, bytes: own.some(owner => known(owner.bytes)) ? sum(own) : null }))
		.sort((a, b) => b.bytes - a.bytes);
	const kindOf = owner => owner.kind.replace(/_/g, " ");
	return owners.length > 0 && [
		el("div.columns.owners",
			sizeTable(["Kind"], kinds, kinds[0].bytes, kind => [kindOf(kind)]),
			sizeTable(["Kind", "Owner"], owners, kinds[0].bytes, owner => [kindOf(owner), [owner.name,
				el("span.faint", known(owner.pid) && ` (${owner.pid})`,
					owner.count > 1 && ` ×${number(owner.count)}`)]])),
		el("p.legend", `These add up to ${sizeText(sum(owners))}, and no page is counted twice. `,
			"What is unaccounted was mostly taken by drivers, straight from the page allocator."),
	];
}
