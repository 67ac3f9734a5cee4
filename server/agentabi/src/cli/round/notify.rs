//! Desktop notifications, through the program that the system has for them.

use std::{process::Stdio, time::Duration};
use tokio::{process::Command, task::JoinSet};

/// A notification service that hangs must not hold the plan up.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Notifier {
    is_on: bool,
    sending: JoinSet<()>,
}

impl Notifier {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, sending: JoinSet::new() }
    }

    /// Does nothing on a machine without a desktop.
    pub fn send(&mut self, text: &str) {
        if self.is_on {
            let mut command = command(text);
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .kill_on_drop(true);
            self.sending
                .spawn(async move { _ = tokio::time::timeout(PATIENCE, command.status()).await });
        }
    }

    pub async fn finish(self) {
        self.sending.join_all().await;
    }
}

/// `text` is only ever data: an argument or a variable, and where markup is read, the title.
fn command(text: &str) -> Command {
    let mut command;
    if cfg!(target_os = "macos") {
        command = Command::new("osascript");
        let script = "display notification (item 1 of argv) with title \"agentabi\"";
        command.args(["-e", "on run argv", "-e", script, "-e", "end run", "--", text]);
    } else if cfg!(windows) {
        command = Command::new("powershell");
        let script = "Add-Type -AssemblyName System.Windows.Forms; \
                      $icon = New-Object System.Windows.Forms.NotifyIcon; \
                      $icon.Icon = [System.Drawing.SystemIcons]::Information; $icon.Visible = $true; \
                      $icon.ShowBalloonTip(5000, 'agentabi', $env:AGENTABI_NOTIFICATION, 'Info')";
        command.args(["-NoProfile", "-Command", script]).env("AGENTABI_NOTIFICATION", text);
    } else {
        command = Command::new("notify-send");
        command.args(["--app-name=agentabi", "--", text]);
    }
    command
}
