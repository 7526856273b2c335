//! What happens to an allocation when its node and the servers lose touch.

use super::Group;
use crate::Duration;

blocks! {
    Disconnect, DisconnectSpec {
        "LostAfter" opt lost_after: Duration = Duration::ZERO,
        "StopOnClientAfter" plain stop_on_client_after: Option<Duration>,
        "Replace" opt replace: bool = true,
        "Reconcile" opt reconcile: Survivor = "best_score",
    }
}

choices! {
    /// Which is kept, of an allocation that is back and its stand-in.
    Survivor {
        BestScore = "best_score" | "",
        Original = "keep_original",
        Replacement = "keep_replacement",
        LongestRunning = "longest_running",
    }
}

/// Each of these reads the `disconnect` block, or else the field that came before it.
impl Group {
    /// How long the servers wait for an allocation on a silent node.
    pub fn lost_after(&self) -> Option<Duration> {
        let block = self.disconnect.as_ref();
        longer_than_zero(block.map_or(self.max_client_disconnect, |it| Some(it.lost_after)))
    }

    /// How long a node that hears no server lets an allocation run.
    pub fn stop_on_client_after(&self) -> Option<Duration> {
        let (block, older) = (self.disconnect.as_ref(), self.stop_after_client_disconnect);
        longer_than_zero(block.map_or(older, |it| it.stop_on_client_after))
    }

    /// Whether an allocation on a silent node keeps its slot until it is back or a person says so.
    pub fn is_irreplaceable(&self) -> bool {
        self.disconnect.as_ref().map_or(self.prevent_reschedule_on_lost, |it| !it.replace)
    }

    pub fn survivor(&self) -> Survivor {
        self.disconnect.as_ref().map_or(Survivor::Original, |block| block.reconcile)
    }
}

fn longer_than_zero(time: Option<Duration>) -> Option<Duration> {
    time.filter(|time| !time.is_zero())
}
