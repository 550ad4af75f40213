byte[] data
