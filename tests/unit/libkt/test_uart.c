/* The UART drivers on strict models, which stand in for stub/drivers/device.c. */
#include "stub/drivers/device.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"
#include "tests/unit/uart_model.h"

static const struct driver {
	void (*init)(const struct kt_device *);
	int (*get)(const struct kt_device *);
	void (*put)(const struct kt_device *, uint8_t);
	uint8_t stride;
	uint32_t clock_hz;
} drivers[] = {
	{ kt_16550_init, kt_16550_get, kt_16550_put, 1, UART_CLOCK_16550 },
	{ kt_16550_init, kt_16550_get, kt_16550_put, 4, UART_CLOCK_16550 },
	{ kt_pl011_init, kt_pl011_get, kt_pl011_put, 4, UART_CLOCK_PL011 },
};

#define EACH_DRIVER(driver)                                                                   \
	for (const struct driver *(driver) = drivers; (driver) < drivers + KT_COUNT(drivers); \
	     (driver)++)

static struct uart_model uart;
static const uint32_t *floating_bus; /* what every register reads as, if there is no device */
static unsigned accesses, to_supply;
static char heard[64];

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size)
{
	(void)device;
	accesses++;
	return floating_bus ? *floating_bus >> 8 * (4 - size)
			    : uart_model_read(&uart, offset, size);
}

void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value)
{
	(void)device;
	if (!floating_bus)
		uart_model_write(&uart, offset, size, value);
}

static int supply(void)
{
	return to_supply ? (uint8_t)--to_supply : -1;
}

static void deliver(uint8_t byte)
{
	heard[strlen(heard)] = (char)byte;
}

static void complain(const char *what)
{
	fail_msg("%s", what);
}

/* A hundred times as fast as the line's, so that seconds pass quickly. */
static uint64_t fast_clock(void)
{
	return 100 * uart.now_ns;
}

static struct kt_device start(const struct driver *driver, unsigned baud, const char *backlog)
{
	machine = (struct machine){ .clock = fast_clock, .has_no_clock = true };
	uart = (struct uart_model){ .is_pl011 = driver->init == kt_pl011_init,
				    .stride = driver->stride,
				    .line_baud = baud,
				    .supply = supply,
				    .deliver = deliver,
				    .complain = complain };
	uart_model_start(&uart, backlog);
	memset(heard, 0, sizeof(heard));
	floating_bus = NULL;
	accesses = to_supply = 0;
	return (struct kt_device){ .base = 0x1000, .stride = driver->stride };
}

static void say(const struct driver *driver, const struct kt_device *device, const char *text)
{
	while (*text)
		driver->put(device, (uint8_t)*text++);
}

TEST(a_uart_fresh_from_a_reset_gets_the_speed_that_was_asked_for_and_its_modem_lines)
{
	static const unsigned speeds[] = { 300, 9600, 57600, 115200 };

	EACH_DRIVER(driver)
	{
		for (size_t i = 0; i < KT_COUNT(speeds); i++) {
			struct kt_device device = start(driver, speeds[i], NULL);

			device.baud = speeds[i];
			device.clock_hz = driver->clock_hz;
			driver->init(&device);
			say(driver, &device, "ok");
			assert_string_equal(heard, "ok");
			assert_true(uart_model_is_ready(&uart));
		}
	}
}

TEST(the_firmwares_last_words_and_ours_have_left_when_the_machine_halts)
{
	EACH_DRIVER(driver)
	{
		struct kt_device device = start(driver, 115200, "firmware ");

		driver->init(&device);
		say(driver, &device, "and a line that is longer than a FIFO");
		assert_string_equal(heard, "firmware and a line that is longer than a FIFO");
	}
}

TEST(a_handler_that_is_half_a_millisecond_late_gets_every_byte_of_a_burst)
{
	EACH_DRIVER(driver)
	{
		struct kt_device device = start(driver, 115200, "");
		unsigned left = 1001;

		device.interrupts = true;
		driver->init(&device);
		for (to_supply = left; uart.now_ns < 200000000; uart_model_wait(&uart, 1000)) {
			if (!uart_model_interrupts(&uart))
				continue;
			uart_model_wait(&uart, 500000);
			for (int byte; (byte = driver->get(&device)) >= 0;)
				assert_int_equal(byte, (uint8_t)--left);
		}
		assert_int_equal(left, 0);
	}
}

TEST(a_uart_interrupts_only_if_it_was_asked_to)
{
	EACH_DRIVER(driver)
	{
		struct kt_device device = start(driver, 115200, "");

		uart.ier = uart.mcr = 0xf;
		uart.imsc = 0x7ff;
		driver->init(&device);
		to_supply = 10;
		uart_model_wait(&uart, 2000000);
		assert_false(uart_model_interrupts(&uart));
		assert_int_equal(driver->get(&device), 9);
	}
}

TEST(an_absent_uart_has_no_input_and_is_not_waited_for)
{
	static const uint32_t buses[] = { UINT32_MAX, 0 };

	EACH_DRIVER(driver)
	{
		for (size_t i = 0; i < KT_COUNT(buses); i++) {
			struct kt_device device = start(driver, 115200, NULL);

			floating_bus = &buses[i];
			driver->init(&device);
			say(driver, &device, "x");
			assert_int_equal(driver->get(&device), -1);
			assert_in_range(accesses, 1, 20);
		}
	}
}

TEST(a_stuck_transmitter_is_waited_for_once_and_used_again_when_it_moves)
{
	EACH_DRIVER(driver)
	{
		struct kt_device device = start(driver, 115200, "");

		driver->init(&device);
		uart.is_stuck = true;
		say(driver, &device, "a");
		assert_true(fast_clock() >= 5000000000);
		accesses = 0;
		say(driver, &device, "lost");
		assert_in_range(accesses, 1, 20);
		uart.is_stuck = false;
		say(driver, &device, "bc");
		assert_string_equal(heard, "abc");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_uart_fresh_from_a_reset_gets_the_speed_that_was_asked_for_and_its_modem_lines),
		cmocka_unit_test(
			the_firmwares_last_words_and_ours_have_left_when_the_machine_halts),
		cmocka_unit_test(
			a_handler_that_is_half_a_millisecond_late_gets_every_byte_of_a_burst),
		cmocka_unit_test(a_uart_interrupts_only_if_it_was_asked_to),
		cmocka_unit_test(an_absent_uart_has_no_input_and_is_not_waited_for),
		cmocka_unit_test(
			a_stuck_transmitter_is_waited_for_once_and_used_again_when_it_moves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
