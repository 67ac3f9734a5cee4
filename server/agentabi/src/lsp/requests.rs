//! The `agentabi/` requests, each bound to the engine's method for it.

use super::{input, server::Server};
use agentabi_engine::Engine;
use agentabi_ir::{
    Failure,
    api::{Method, method},
};
use futures::FutureExt;
use serde_json::{Value, json};
use std::{future::ready, panic::AssertUnwindSafe, sync::Arc};
use tower_lsp::{
    LspServiceBuilder,
    jsonrpc::{self, ErrorCode},
};

type Builder = LspServiceBuilder<Server>;

/// LSP's code for a request that was understood and could not be met.
const REQUEST_FAILED: i64 = -32803;

pub fn register(builder: Builder) -> Builder {
    macro_rules! bind {
        ($($method:ident => $handler:ident),* $(,)?) => {{
            $(let builder = on::<method::$method, _>(builder, |engine, params| async move { engine.$handler(params).await });)*
            builder
        }};
    }
    let builder = bind! {
        Prepare => prepare,
        Cancel => cancel,
        Answer => answer,
        Steer => steer,
        Queue => queue,
        Step => step,
        Agents => agents,
        Preview => preview,
        Options => options,
        Complete => complete,
        Locate => locate,
        Recheck => recheck,
        Conversations => conversations,
        Conversation => conversation,
        Rename => rename,
        Delete => delete,
        Export => export,
        Usage => usage,
        Handoff => handoff,
        Changes => changes,
        Diff => diff,
        Keep => keep,
        Undo => undo,
        Comparisons => comparisons,
        Check => check,
        Adopt => adopt,
        Discard => discard,
    };
    builder
        .custom_method(method::Run::NAME, Server::run)
        .custom_method(method::Round::NAME, Server::round)
        .custom_method(input::UNDECODABLE, |_: &Server, _: Value| {
            ready(jsonrpc::Result::<()>::Err(jsonrpc::Error::invalid_params(
                "The request could not be decoded as JSON-RPC 2.0.",
            )))
        })
}

fn on<M: Method, F>(builder: Builder, handler: fn(Arc<Engine>, M::Params) -> F) -> Builder
where
    F: Future<Output = Result<M::Result, Failure>> + Send + 'static,
{
    builder.custom_method(M::NAME, move |server: &Server, mut params: Value| {
        let (engine, responder) = (Arc::clone(&server.engine), server.link.responder(&mut params));
        async move {
            // Handlers share one task, so a panic in one would end them all.
            let outcome =
                AssertUnwindSafe(handler(engine, decode::<M>(params)?)).catch_unwind().await;
            let outcome = outcome.map_err(|_| jsonrpc::Error::internal_error())?;
            outcome.map(|result| responder.send::<M>(result)).map_err(error)
        }
    })
}

pub fn decode<M: Method>(params: Value) -> jsonrpc::Result<M::Params> {
    serde_json::from_value(params).map_err(|error| {
        jsonrpc::Error::invalid_params(format!("Bad params for {}: {error}", M::NAME))
    })
}

pub fn error(failure: Failure) -> jsonrpc::Error {
    let data = failure.kind.map(|kind| json!({"error_kind": kind}));
    jsonrpc::Error {
        code: ErrorCode::ServerError(REQUEST_FAILED),
        message: failure.message.into(),
        data,
    }
}
