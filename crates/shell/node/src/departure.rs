//! A node that has itself drained before its agent stops.

use std::time::{Duration, Instant};

use herder_protocol::Up;
use tokio::time::timeout;

use crate::{Error, Node};

/// Asking again also makes up for a session that was lost.
const ASK_EVERY: Duration = Duration::from_millis(500);
/// Outlasts an election, but does not hold up a cluster that is being shut down whole.
const SERVER_PATIENCE: Duration = Duration::from_secs(30);
/// On top of the deadline and `max_kill_timeout`, for what is stopped at the deadline to end.
const STOP_PATIENCE: Duration = Duration::from_mins(1);

impl Node {
    /// The longest that [`Self::depart`] takes. `None` without `drain_on_shutdown`.
    pub fn departure_patience(&self) -> Option<Duration> {
        let client = &self.0.engine.client;
        Some((client.drain_on_shutdown?.within + client.max_kill_timeout).to_std() + STOP_PATIENCE)
    }

    /// Returns once the servers have seen its work leave, or at once without `drain_on_shutdown`.
    pub async fn depart(&self) -> Result<(), Error> {
        let engine = &self.0.engine;
        let asked = engine.client.drain_on_shutdown.zip(self.departure_patience());
        let Some((departure, patience)) = asked else { return Ok(()) };
        let ask = async {
            let mut connected = Instant::now();
            loop {
                match self.server() {
                    Ok(_) => connected = Instant::now(),
                    Err(why) if connected.elapsed() > SERVER_PATIENCE => return Err(why),
                    Err(_) => {}
                }
                engine.with_uplink(|uplink| uplink.offer(Up::Depart(departure)));
                if timeout(ASK_EVERY, engine.drained.notified()).await.is_ok() {
                    return Ok(());
                }
            }
        };
        timeout(patience, ask).await.map_err(|_| Error::TimedOut("the drain"))?
    }
}
