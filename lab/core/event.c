#include "core/event.h"

const EventType EVENT_DEQUEUED = {NAME("dequeued")};
const EventType EVENT_CHOSE = {NAME("chose"), {FIELD("value")}};
const EventType EVENT_COMPUTE = {NAME("compute"), {FIELD("ns"), FIELD("check")}};
const EventType EVENT_TIMED_OUT = {NAME("timed_out")};
const EventType EVENT_TIMER = {NAME("timer")};

const EventType EVENT_SLEEP = {NAME("sleep"), {FIELD("until")}};
