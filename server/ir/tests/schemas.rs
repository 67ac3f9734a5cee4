//! The published schemas, from which the VS Code client's types are generated, follow the code.

use std::{env, fs, path::Path};

#[track_caller]
fn check(name: &str, schema: schemars::Schema) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/schema").join(name);
    let current = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, &current).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == current,
        "{name} is stale: run `UPDATE_SCHEMAS=1 cargo test -p agentabi-ir`"
    );
}

#[test]
fn protocol_schema_is_current() {
    check("protocol.json", agentabi_ir::api::schema());
}

#[test]
fn config_schema_is_current() {
    check("config.json", agentabi_ir::api::settings_schema());
}

#[test]
fn the_protocol_page_names_every_request_and_event() {
    let page = include_str!("../../../docs/protocol.md");
    let schema = agentabi_ir::api::schema().to_value();
    let requests = schema["properties"].as_object().unwrap().keys().map(String::as_str);
    let events = schema["definitions"]["Event"]["oneOf"].as_array().unwrap().iter();
    let events = events.map(|event| event["properties"]["type"]["const"].as_str().unwrap());
    for name in requests.chain(events) {
        assert!(
            page.contains(&format!("`{name}`")) || page.contains(&format!("\"{name}\"")),
            "{name}"
        );
    }
}
