//! The one queue to the editor, for tower-lsp's messages and for ours.
//!
//! tower-lsp keeps responses and notifications in two queues, so a response could overtake its
//! run's last progress. It also copies each message three times on the way out.

use std::{
    io::Write,
    pin::Pin,
    sync::mpsc,
    task::{Context, Poll},
};
use tokio::{
    io::{self, AsyncWrite},
    sync::oneshot,
};

struct Parcel {
    header: String,
    body: Vec<u8>,
    /// Dropped once the parcel is written.
    _receipt: Option<oneshot::Sender<()>>,
}

#[derive(Clone)]
pub struct Output(mpsc::Sender<Parcel>);

impl Output {
    pub fn to_stdout() -> Self {
        let (sender, parcels) = mpsc::channel();
        std::thread::spawn(move || {
            let mut stdout = std::io::stdout().lock();
            parcels.into_iter().try_for_each(|parcel: Parcel| {
                stdout.write_all(parcel.header.as_bytes())?;
                stdout.write_all(&parcel.body)?;
                stdout.flush()
            })
        });
        Self(sender)
    }

    /// Queues the message at once. The future ends when it is written, which is the backpressure.
    pub fn send(&self, body: Vec<u8>) -> impl Future<Output = ()> + use<> {
        let header = format!("Content-Length: {}\r\n\r\n", body.len());
        let (receipt, written) = oneshot::channel();
        _ = self.0.send(Parcel { header, body, _receipt: Some(receipt) });
        async { _ = written.await }
    }
}

/// tower-lsp writes only whole messages, so taking all of each write keeps ours from splitting one.
impl AsyncWrite for Output {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, framed: &[u8]) -> Poll<io::Result<usize>> {
        let parcel = Parcel { header: String::new(), body: framed.to_vec(), _receipt: None };
        let sent = self.0.send(parcel).map_err(|_| io::ErrorKind::BrokenPipe.into());
        Poll::Ready(sent.map(|()| framed.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
