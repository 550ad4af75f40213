# Comments stay text:
#
# ```
# compile_error!("not a doctest");
# ```
#
#     compile_error!("nor is this");
# */ [no link] <script> "quote

string QUOTE="\"; pub fn escaped() {} //"
float32 HUGE=1e39
string data 'a "b" \\ {c}'  # After the field,
                            # and continued.
int32 type 3
bool self true
float64 pi 3.14159
string[<=2] words ["x", "y"]
Vec[] vectors
float32[40] long_array
geometry_msgs/PoseWithCovariance pose
