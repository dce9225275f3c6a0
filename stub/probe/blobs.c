/* Strings and other runs of bytes. A clause can forge the word that stands for one, so each is
 * checked whenever it is used. */
#include "stub/probe/probe.h"

KT_STUB_CODE;

#define READ_STEP 32 /* most strings are short, and a port may read slowly */

const uint8_t *kt_blob_bytes(struct kt_probe_cpu *cpu, uint64_t blob)
{
	bool is_made = blob & KT_BLOB_MADE;

	if ((uint64_t)KT_BLOB_OFFSET(blob) + KT_BLOB_LEN(blob) <=
	    (is_made ? cpu->scratch_used : kt_probing.constants_size))
		return (is_made ? cpu->scratch : kt_probing.constants) + KT_BLOB_OFFSET(blob);
	kt_probe_fault(&cpu->vm, KT_FAULT_ILLEGAL, 0);
	return NULL;
}

/* A NUL follows each, so that what copyin gave can be taken as a string. */
void *kt_blob_room(struct kt_probe_cpu *cpu, uint64_t size)
{
	if (size <= KT_BLOB_MAX && size < KT_SCRATCH_SIZE - cpu->scratch_used)
		return cpu->scratch + cpu->scratch_used;
	kt_probe_fault(&cpu->vm, KT_FAULT_SCRATCH, 0);
	return NULL;
}

uint64_t kt_blob_keep(struct kt_probe_cpu *cpu, size_t len)
{
	uint32_t offset = cpu->scratch_used;

	cpu->scratch[offset + len] = '\0';
	cpu->scratch_used += 8 * (uint32_t)KT_WORDS_FOR(len + 1);
	return KT_BLOB_MADE | KT_BLOB(offset, len);
}

bool kt_blob_copy(struct kt_probe_cpu *cpu, const void *bytes, size_t len, uint64_t *blob)
{
	void *room = kt_blob_room(cpu, len);

	if (room) {
		__builtin_memcpy(room, bytes, len);
		*blob = kt_blob_keep(cpu, len);
	}
	return room;
}

size_t kt_blob_pack(struct kt_probe_cpu *cpu, uint64_t blob, bool comparable, uint64_t *to,
		    size_t room)
{
	bool is_copied = comparable || blob & KT_BLOB_MADE;
	size_t len = KT_BLOB_LEN(blob), count = 1 + (is_copied ? KT_WORDS_FOR(len) : 0);
	const uint8_t *bytes = kt_blob_bytes(cpu, blob);

	if (!bytes)
		return 0;
	if (count > room)
		return kt_probe_fault(&cpu->vm, KT_FAULT_SCRATCH, 0);
	to[count - 1] = 0;
	to[0] = is_copied ? KT_BLOB_MADE | len : blob;
	if (is_copied)
		__builtin_memcpy(to + 1, bytes, len);
	return count;
}

bool kt_keys_pack(struct kt_probe_cpu *cpu, const struct kt_script_map *map, const uint64_t *keys,
		  size_t *count)
{
	size_t used = 0;

	for (size_t i = 0, step; i < map->keys; i++, used += step) {
		/* There is always a word for each of the keys that follow. */
		step = 1;
		cpu->key[used] = keys[i];
		if (map->blob_keys >> i & 1 &&
		    !(step = kt_blob_pack(cpu, keys[i], map->kind >= KT_MAP_NUMBERS,
					  &cpu->key[used],
					  KT_KEY_WORDS - used - (map->keys - 1 - i))))
			return false;
	}
	*count = used;
	return true;
}

static size_t least(uint64_t left, size_t right)
{
	return left < right ? (size_t)left : right;
}

static size_t read(bool is_user, void *to, uint64_t address, size_t len)
{
	if (len && address + (len - 1) < address)
		len = (size_t)(0 - address);
	if (!is_user)
		return kt_port_read(to, address, len);

	uintptr_t thread = kt_port_thread_self();

	return thread ? kt_port_user_read(thread, to, address, len) : 0;
}

bool kt_call_string(struct kt_vm *vm, unsigned is_user, uint64_t *words)
{
	size_t limit = least(words[1], kt_probing.script->string_size - 1), len = 0;
	char *text = kt_blob_room(kt_cpu_of(vm), limit);

	if (!text)
		return false;
	for (size_t known = 0; len < limit; len++) {
		if (len == known)
			known += read(is_user, text + len, words[0] + len,
				      least(limit - len, READ_STEP));
		if (len == known)
			return kt_probe_fault(vm, KT_FAULT_ADDRESS, words[0] + len);
		if (!text[len])
			break;
	}
	*words = kt_blob_keep(kt_cpu_of(vm), len);
	return true;
}

bool kt_call_bytes(struct kt_vm *vm, unsigned is_user, uint64_t *words)
{
	void *room = kt_blob_room(kt_cpu_of(vm), words[1]);

	if (!room)
		return false;

	size_t len = read(is_user, room, words[0], (size_t)words[1]);

	if (len < words[1])
		return kt_probe_fault(vm, KT_FAULT_ADDRESS, words[0] + len);
	*words = kt_blob_keep(kt_cpu_of(vm), len);
	return true;
}

bool kt_call_address(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	(void)unused;
	return (*words = (uintptr_t)kt_blob_bytes(kt_cpu_of(vm), *words));
}

/* Past the end there are zeros. */
bool kt_call_element(struct kt_vm *vm, unsigned is_word, uint64_t *words)
{
	const uint8_t *bytes = kt_blob_bytes(kt_cpu_of(vm), words[0]);
	size_t count = KT_BLOB_LEN(words[0]) / (is_word ? sizeof(*words) : 1);

	if (!bytes || words[1] >= count)
		words[0] = 0;
	else if (is_word)
		__builtin_memcpy(words, bytes + words[1] * sizeof(*words), sizeof(*words));
	else
		words[0] = bytes[words[1]];
	return bytes;
}

struct pair {
	const uint8_t *left, *right;
	size_t left_len, right_len;
};

static bool find_pair(struct kt_vm *vm, const uint64_t *words, struct pair *pair)
{
	*pair = (struct pair){ kt_blob_bytes(kt_cpu_of(vm), words[0]),
			       kt_blob_bytes(kt_cpu_of(vm), words[1]), KT_BLOB_LEN(words[0]),
			       KT_BLOB_LEN(words[1]) };
	return pair->left && pair->right;
}

bool kt_call_compare(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	struct pair pair;

	(void)unused;
	if (!find_pair(vm, words, &pair))
		return false;

	int order = __builtin_memcmp(pair.left, pair.right, least(pair.left_len, pair.right_len));

	order = order ? order : (int)pair.left_len - (int)pair.right_len;
	*words = order < 0 ? UINT64_MAX : order > 0;
	return true;
}

bool kt_call_join(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	struct pair pair;

	(void)unused;
	if (!find_pair(vm, words, &pair))
		return false;

	size_t len = least(pair.left_len + pair.right_len, kt_probing.script->string_size - 1);
	size_t first = least(pair.left_len, len);
	uint8_t *room = kt_blob_room(kt_cpu_of(vm), len);

	if (room) {
		__builtin_memcpy(room, pair.left, first);
		__builtin_memcpy(room + first, pair.right, len - first);
		*words = kt_blob_keep(kt_cpu_of(vm), len);
	}
	return room;
}

/* A negative start counts from the end, and a negative length leaves that many off it. */
bool kt_call_substring(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	int64_t len = KT_BLOB_LEN(words[0]), start = (int32_t)words[1], count = (int32_t)words[2];

	(void)vm, (void)unused;
	start += start < 0 ? len : 0;

	int64_t end = count < 0 ? len + count : start + count < len ? start + count : len;

	start = start < 0 ? 0 : start;
	*words = start < end ? *words - (uint64_t)len + KT_BLOB(start, (uint64_t)(end - start)) : 0;
	return true;
}

bool kt_call_find(struct kt_vm *vm, unsigned wants_last, uint64_t *words)
{
	struct pair pair;

	if (!find_pair(vm, words, &pair))
		return false;
	*words = UINT64_MAX;
	for (size_t at = 0; at + pair.right_len <= pair.left_len; at++) {
		if (__builtin_memcmp(pair.left + at, pair.right, pair.right_len) != 0)
			continue;
		*words = at;
		if (!wants_last)
			break;
	}
	return true;
}
