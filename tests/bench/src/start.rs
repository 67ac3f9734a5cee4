//! The server's start and idle memory.

use agentabi_testkit::process::peak_memory_mib;
use agentabi_testkit::{Client, Home};

use crate::fixtures::peer;
use crate::measure::{cpu_and_output, medians, settle, time};
use crate::row::Row;

const TIME_IMPORT: &str = "import time; start = time.perf_counter(); import agentabi; \
                           print((time.perf_counter() - start) * 1000)";

pub fn rows() -> Vec<Row> {
    let home = Home::without_model();
    let [ours, python] = medians(21, || {
        let (_, import) =
            cpu_and_output(home.command(peer("python/bin/python")).args(["-c", TIME_IMPORT]));
        [time(|| Client::start(&home)), import.trim().parse().unwrap()]
    });
    let idle = Client::start(&home);
    settle(idle.pid());
    vec![
        Row::new("Server start to `initialize` answered", ours, "ms").less_than(
            "importing Python agentabi",
            python,
            8.0,
        ),
        Row::new("Idle server", peak_memory_mib(idle.pid()), "MiB").at_most(12.0),
    ]
}
