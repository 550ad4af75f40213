# A pallet that has been put on a shelf.

uint8 WOOD=0
uint8 PLASTIC=1

std_msgs/Header header
string<=16 label
uint8 type
float32 weight 25.0  # In kilograms, the empty pallet included.
