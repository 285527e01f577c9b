#pragma once

namespace gpserve::server {

// From now on SIGTERM and SIGINT ask for a drain. A closed pipe and a file past its size limit
// become errors instead of signals.
void CatchSignals();

void AwaitStopSignal();

}  // namespace gpserve::server
