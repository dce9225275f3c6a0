/* Requests that read or change registers, memory and breakpoints. */
#include "remote/request.h"

static bool select_reg_thread(struct kt_remote *server)
{
	return server->ops->select_thread(server->context, server->reg_thread);
}

static const struct kt_remote_reg *scan_reg(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t number = kt_scan_number(args);

	return number < server->machine->reg_count ? &server->machine->regs[number] : NULL;
}

static void put_reg(struct kt_remote *server, const struct kt_remote_reg *reg)
{
	uint8_t value[KT_REMOTE_MAX_REG_SIZE];

	if (server->ops->read_reg(server->context, reg, value))
		kt_packet_put_hex(&server->reply, value, reg->size);
	else
		for (unsigned i = 0; i < reg->size; i++)
			kt_packet_put_text(&server->reply, "xx");
}

enum kt_request_result kt_request_read_regs(struct kt_remote *server, struct kt_scan *args)
{
	if (!kt_scan_done(args) || !select_reg_thread(server))
		return KT_REQUEST_ERROR;
	for (unsigned i = 0; i < server->machine->reg_count; i++)
		put_reg(server, &server->machine->regs[i]);
	return KT_REQUEST_DATA;
}

enum kt_request_result kt_request_read_reg(struct kt_remote *server, struct kt_scan *args)
{
	const struct kt_remote_reg *reg = scan_reg(server, args);

	if (!reg || !kt_scan_done(args) || !select_reg_thread(server))
		return KT_REQUEST_ERROR;
	put_reg(server, reg);
	return KT_REQUEST_DATA;
}

enum kt_request_result kt_request_write_reg(struct kt_remote *server, struct kt_scan *args)
{
	const struct kt_remote_reg *reg = scan_reg(server, args);
	uint8_t value[KT_REMOTE_MAX_REG_SIZE];

	if (!reg)
		return KT_REQUEST_ERROR;
	kt_scan_expect(args, "=");
	kt_scan_hex(args, value, reg->size);
	return kt_request_ok_if(kt_scan_done(args) && select_reg_thread(server) &&
				server->ops->write_reg(server->context, reg, value));
}

/* Whether exactly `len` bytes in hex remain. Checked first, so that bad data changes nothing. */
static bool holds_hex(struct kt_scan args, uint64_t len)
{
	uint8_t byte;

	while (len-- && !args.bad)
		kt_scan_hex(&args, &byte, 1);
	return kt_scan_done(&args);
}

enum kt_request_result kt_request_write_regs(struct kt_remote *server, struct kt_scan *args)
{
	const struct kt_remote_machine *machine = server->machine;
	uint8_t value[KT_REMOTE_MAX_REG_SIZE], old[KT_REMOTE_MAX_REG_SIZE];
	size_t total = 0;

	for (unsigned i = 0; i < machine->reg_count; i++)
		total += machine->regs[i].size;
	if (!holds_hex(*args, total) || !select_reg_thread(server))
		return KT_REQUEST_ERROR;
	for (unsigned i = 0; i < machine->reg_count; i++) {
		const struct kt_remote_reg *reg = &machine->regs[i];

		/* The client has to send something for the registers that we called unknown. */
		kt_scan_hex(args, value, reg->size);
		if (server->ops->read_reg(server->context, reg, old) &&
		    !server->ops->write_reg(server->context, reg, value))
			return KT_REQUEST_ERROR;
	}
	return KT_REQUEST_OK;
}

struct range {
	uint64_t address;
	uint64_t len;
};

static struct range scan_range(struct kt_scan *args)
{
	struct range range = { .address = kt_scan_number(args) };

	kt_scan_expect(args, ",");
	range.len = kt_scan_number(args);
	return range;
}

static bool wraps(struct range range)
{
	return range.len && range.len - 1 > UINT64_MAX - range.address;
}

enum kt_request_result kt_request_read_memory(struct kt_remote *server, struct kt_scan *args)
{
	struct range range = scan_range(args);
	size_t room = server->reply.size / 2;

	if (!kt_scan_done(args))
		return KT_REQUEST_ERROR;
	if (wraps(range))
		range.len = 0 - range.address;

	/* The request has been parsed, so its buffer is free to take the bytes. */
	char *bytes = server->in.packet.data;
	size_t got = server->ops->read(server->context, range.address, bytes,
				       range.len < room ? (size_t)range.len : room);

	kt_packet_put_hex(&server->reply, bytes, got);
	return got ? KT_REQUEST_DATA : KT_REQUEST_ERROR;
}

enum kt_request_result kt_request_write_memory(struct kt_remote *server, struct kt_scan *args)
{
	struct range range = scan_range(args);
	char *bytes = server->reply.data; /* unused until the result is known */
	size_t len = (size_t)range.len;

	kt_scan_expect(args, ":");
	if (wraps(range) || !holds_hex(*args, range.len))
		return KT_REQUEST_ERROR;
	kt_scan_hex(args, bytes, len);
	return kt_request_ok_if(server->ops->write(server->context, range.address, bytes, len) ==
				len);
}

static enum kt_request_result breakpoint(struct kt_remote *server, struct kt_scan *args,
					 bool insert)
{
	struct range site = scan_range(args);

	return kt_request_ok_if(
		kt_scan_done(args) && site.len <= UINT8_MAX && !wraps(site) &&
		server->ops->breakpoint(server->context, site.address, (unsigned)site.len, insert));
}

enum kt_request_result kt_request_insert_breakpoint(struct kt_remote *server, struct kt_scan *args)
{
	return breakpoint(server, args, true);
}

enum kt_request_result kt_request_remove_breakpoint(struct kt_remote *server, struct kt_scan *args)
{
	return breakpoint(server, args, false);
}
