//! Adds an agent by writing `stream` alone, and runs it through a `Session`.
//!
//!     cargo run -p agentabi-providers --example own_provider

use std::sync::Arc;

use agentabi_providers::ir::{Event, Settings, Status, Task};
use agentabi_providers::{Events, Inbox, Provider, Registry, Session};
use futures::{StreamExt, stream};

struct Shout;

impl Provider for Shout {
    fn stream(&self, task: Task, _inbox: Inbox) -> Events {
        let answer = Event::MessageDelta { text: task.prompt.to_uppercase() };
        stream::iter([vec![answer, Event::end(Status::Success)]]).boxed()
    }
}

#[tokio::main]
async fn main() {
    let registry = Registry::new(Settings::default());
    registry.register("shout", Arc::new(Shout));

    // For a built-in agent under the user's own config: `Session::new("codex")`.
    let session = Session::on(Arc::new(registry));
    let result = session.run(Task { agent: Some("shout".into()), ..Task::new("hello") }).await;
    println!("{:?}: {}", result.status, result.result_text);
}
