//! The vendors' endpoints, and the routes by which tests in other languages control the model.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{self, DefaultBodyLimit};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::watch;

use super::wires::{Frames, Turn};
use super::{Reply, Request, State, Wire, tools};

type Shared = extract::State<Arc<State>>;

pub(super) async fn serve(listener: std::net::TcpListener, state: Arc<State>) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap().tap_io(|connection| {
        let _ = connection.set_nodelay(true);
    });
    let router = Router::new()
        .route("/script", post(play).put(play))
        .route("/requests", get(async |state: Shared| Json(state.requests.lock().clone())))
        .route("/release", post(async |state: Shared| state.releases.send_replace(())))
        .fallback(complete)
        .layer(DefaultBodyLimit::disable())
        .with_state(state);
    axum::serve(listener, router).await.unwrap();
}

async fn play(state: Shared, body: Bytes) -> Result<(), (StatusCode, String)> {
    let replies = serde_json::from_slice(&body);
    state.play(replies.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?);
    Ok(())
}

async fn complete(state: Shared, uri: Uri, body: Bytes) -> Response {
    let path = uri.path();
    let (Some(wire), Ok(body)) = (Wire::at(path), serde_json::from_slice::<Value>(&body)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let api = wire.api();
    let offered = api.offered_tools(&body);
    let request = Request {
        agent: path.split('/').nth(1).unwrap_or_default().to_owned(),
        wire,
        turn: !offered.is_empty(),
        prompt: api.latest_prompt(&body),
        body,
    };
    let reply = match request.turn {
        true => state.script.lock().reply_to(&request),
        false => tools::side_reply(&request.body),
    };
    // Subscribing first means that whoever sees the request can release its reply.
    let releases = state.releases.subscribe();
    state.requests.lock().push(request.clone());

    let headers = HeaderMap::try_from(&reply.headers).unwrap();
    if reply.status != 200 {
        let body = reply.error_body.clone().unwrap_or_else(|| api.error(&reply));
        return (StatusCode::from_u16(reply.status).unwrap(), headers, Json(body)).into_response();
    }
    let calls = tools::calls(&reply, &request, &offered);
    let turn = Turn { reply: &reply, calls, model: &request.body["model"] };
    if request.body["stream"] == true || path.ends_with(":streamGenerateContent") {
        let body = paced(api.stream(&turn), &reply, releases);
        (headers, [(header::CONTENT_TYPE, "text/event-stream")], body).into_response()
    } else {
        (headers, Json(api.whole(&turn))).into_response()
    }
}

fn paced(frames: Frames, reply: &Reply, releases: watch::Receiver<()>) -> Body {
    let delay = Duration::from_millis(reply.delay_ms);
    let hold_at = reply.hold.then_some(frames.hold_at);
    Body::from_stream(stream::iter(frames.list).enumerate().then(move |(index, frame)| {
        let mut releases = releases.clone();
        async move {
            if hold_at == Some(index) {
                let _ = releases.changed().await;
            }
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            Ok::<_, Infallible>(frame)
        }
    }))
}
