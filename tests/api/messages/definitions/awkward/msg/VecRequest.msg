int8 x
