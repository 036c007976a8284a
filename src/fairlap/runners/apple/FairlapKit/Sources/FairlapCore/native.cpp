// The native runner itself. A Swift package can list only sources inside its own folder.
#include "etdump.h"

#include "../../../../native/protocol.cpp"
#include "../../../../native/runner.cpp"
#include "../../../../native/system.cpp"
