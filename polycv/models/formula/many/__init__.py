"""One formula on many curves."""
