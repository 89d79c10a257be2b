// The simulated cards, as the SIM_ variables of README.md shape them. driver.cpp defines all of this.
#pragma once

#include <cstdint>
#include <string>

namespace sim {

struct Dim {
  unsigned x, y, z;
};

int card_count();
// As 75 for 7.5.
int capability(int card);
int64_t memory_bytes();
int driver_series();
// Makes this process's context on the card. False if the card is busy.
bool open_card(int card);
// Adds a line to this process's trace, if one is kept.
void trace(int card, const std::string &event);

} // namespace sim
